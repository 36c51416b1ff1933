import { BareSocket, type FrameReader } from "../../bare-socket.js";
import { NAME_BYTES, TEXT_BYTES, writeName, writeStamp } from "../../stamp.js";
import type { Address, Client, Listener } from "../../target.js";
import type { Packets, Protocol } from "./protocol.js";

// They mark the places in the frame that each send overwrites.
const CLIENT_ID = "#".repeat(NAME_BYTES);
const TEXT = "~".repeat(TEXT_BYTES);

export const userId = (user: number) => `user-${user}`;

export interface Login {
  url: URL;
  protocol: Protocol;
  user: number;
  token: string;
  address: Address;
}

/** One user in one conversation. Its one frame is built once and stamped anew for each send. */
export class TidingsClient implements Client, FrameReader, Packets {
  readonly signedIn: Promise<void>;
  private greeting?: { resolve(): void; reject(error: Error): void };
  private readonly socket: BareSocket;
  private outgoing: Buffer;
  private readonly clientIdAt: number;
  private readonly textAt: number;
  private lastSeq = 0;

  constructor(
    private readonly login: Login,
    private readonly listener: Listener,
  ) {
    const { url, protocol, address } = login;
    const where = "user" in address ? { to: userId(address.user) } : { conversationId: address.group };
    this.outgoing = protocol.send({ ...where, clientId: CLIENT_ID, text: TEXT });
    this.clientIdAt = this.outgoing.indexOf(CLIENT_ID);
    this.textAt = this.outgoing.indexOf(TEXT);
    this.signedIn = new Promise((resolve, reject) => (this.greeting = { resolve, reject }));
    this.socket = new BareSocket(url, protocol.subprotocol, this);
  }

  send(number: number): void {
    writeName(this.outgoing, this.clientIdAt, this.login.user, number);
    writeStamp(this.outgoing, this.textAt, this.login.user, number);
    if (!this.socket.write(this.outgoing)) this.outgoing = Buffer.from(this.outgoing);
  }

  close(): void {
    this.socket.close();
  }

  opened(): void {
    this.socket.write(this.login.protocol.hello({ token: this.login.token }));
  }

  frame(bytes: Buffer, start: number, end: number, now: number): void {
    this.login.protocol.read(bytes, start, end, now, this);
  }

  broke(problem: string): void {
    this.greeting?.reject(new Error(`User ${this.login.user} ${problem}.`));
    this.listener.failed(problem);
  }

  answered(): void {
    if (this.greeting) this.greeting.resolve();
    else this.listener.acknowledged();
    this.greeting = undefined;
  }

  refused(failure: unknown): void {
    this.broke(`was refused: ${JSON.stringify(failure)}`);
  }

  message(seq: number, bytes: Uint8Array, at: number, length: number, now: number): void {
    if (seq <= this.lastSeq) this.broke(`got seq ${seq} after ${this.lastSeq}`);
    if (length !== TEXT_BYTES) this.broke(`got a text of ${length} bytes`);
    this.lastSeq = seq;
    this.listener.received(bytes, at, now);
  }
}
