import { privateId } from "../../../common/ids.js";
import { BareSocket, type FrameReader } from "../../bare-socket.js";
import { senderAt, TEXT_BYTES } from "../../stamp.js";
import { digitsOf, PLACEHOLDERS, StampedFrame } from "../../stamped-frame.js";
import { ACK_DELAY_MS, type Address, type Client, type Listener } from "../../target.js";
import type { Packets, Protocol } from "./protocol.js";

export interface Login {
  url: URL;
  protocol: Protocol;
  /** What comes before the number in each user's id. */
  prefix: string;
  /** The same prefix for the users who write to this user. */
  senderPrefix: string;
  user: number;
  /** In front of each `clientId`, so that no send repeats one of an earlier connection. */
  clientIdPrefix: string;
  token: string;
  address: Address;
  acks: boolean;
}

/** One user. */
export class TidingsClient implements Client, FrameReader, Packets {
  readonly signedIn: Promise<void>;
  private pendingHello?: { resolve(): void; reject(error: Error): void };
  private readonly socket: BareSocket;
  private readonly outgoing: StampedFrame;
  private readonly group: string | undefined;
  private groupSeq = 0;
  /** The last `seq` from each sender in private, since the last `ack`. */
  private readonly unacknowledged = new Map<number, number>();
  private ackTimer: NodeJS.Timeout | undefined = undefined;

  constructor(
    private readonly login: Login,
    private readonly listener: Listener,
  ) {
    const { url, protocol, prefix, user, address } = login;
    this.group = "group" in address ? address.group : undefined;
    const where = this.group ? { conversationId: this.group } : { to: prefix + PLACEHOLDERS.peer };
    this.outgoing = new StampedFrame(
      protocol.send({ ...where, clientId: login.clientIdPrefix + PLACEHOLDERS.name, text: PLACEHOLDERS.text }),
      user,
      address,
    );
    this.signedIn = new Promise((resolve, reject) => (this.pendingHello = { resolve, reject }));
    this.socket = new BareSocket(url, protocol.subprotocol, this);
  }

  send(number: number, time: number): void {
    this.outgoing.send(this.socket, number, time);
  }

  close(): void {
    clearTimeout(this.ackTimer);
    this.socket.close();
  }

  opened(): void {
    const { protocol, token, acks } = this.login;
    this.socket.write(protocol.hello({ token, acks }));
  }

  frame(bytes: Buffer, start: number, end: number, now: number): void {
    this.login.protocol.read(bytes, start, end, now, this);
  }

  broke(problem: string): void {
    this.pendingHello?.reject(new Error(`User ${this.login.user} ${problem}.`));
    this.listener.failed(problem);
  }

  answered(): void {
    if (this.pendingHello) this.pendingHello.resolve();
    else this.listener.acknowledged();
    this.pendingHello = undefined;
  }

  refused(failure: unknown): void {
    this.broke(`was refused: ${JSON.stringify(failure)}`);
  }

  message(seq: number, bytes: Uint8Array, at: number, length: number, now: number): void {
    if (length !== TEXT_BYTES) this.broke(`got a text of ${length} bytes`);
    if (this.group) {
      if (seq <= this.groupSeq) this.broke(`got seq ${seq} after ${this.groupSeq}`);
      this.groupSeq = seq;
    } else if (this.login.acks) {
      this.unacknowledged.set(senderAt(bytes, at), seq);
    }
    if (this.login.acks) this.ackTimer ??= setTimeout(() => this.acknowledge(), ACK_DELAY_MS);
    this.listener.received(bytes, at, now);
  }

  private acknowledge(): void {
    const { protocol, prefix, senderPrefix, user } = this.login;
    const items = this.group
      ? [{ conversationId: this.group, seq: this.groupSeq }]
      : [...this.unacknowledged].map(([sender, seq]) => ({
          conversationId: privateId(prefix + digitsOf(user), senderPrefix + digitsOf(sender)),
          seq,
        }));
    this.unacknowledged.clear();
    this.ackTimer = undefined;
    this.socket.write(protocol.ack({ items }));
  }
}
