// WuKongIM's binary protocol, version 4, on plain TCP. A packet is its type in the high half of a byte, its length as a
// varint, and its fields. Numbers are big-endian, and a string follows its length in two bytes.
import { LOOPBACK } from "../../../stack/ports.js";
import { BareStream } from "../../bare-stream.js";
import { TEXT_BYTES, ticks } from "../../stamp.js";
import { digitsOf, PLACEHOLDERS, StampedFrame } from "../../stamped-frame.js";
import { ACK_DELAY_MS, type Address, type Client, type Listener } from "../../target.js";

export const PERSON = 1;
export const GROUP = 2;
export const DEVICE_FLAG = 0;

const VERSION = 4;
const CONNECT = 1;
const CONNACK = 2;
const SEND = 3;
const SENDACK = 4;
const RECV = 5;
const RECVACK = 6;
const SUCCESS = 1;
/** A CONNACK starts with the server's version and a time, and a SENDACK with an id and two numbers. */
const REASON_AT = { [CONNACK]: 9, [SENDACK]: 16 };
/** A RECV ends with the message's id and number, a time and the text. A RECVACK repeats the first two. */
const RECEIPT_BYTES = 12;
const RECEIPT_FROM_END = RECEIPT_BYTES + 4 + TEXT_BYTES;

const string = (text: string) => [0, text.length, ...Buffer.from(text)];
const zeros = (count: number) => Array<number>(count).fill(0);

function packet(type: number, fields: number[]): Buffer {
  const { length } = fields;
  return Buffer.from([type << 4, ...(length < 128 ? [length] : [0x80 | (length & 0x7f), length >> 7]), ...fields]);
}

function connectPacket(user: number, token: string): Buffer {
  const [deviceId, userId, time, publicKey] = [string("device"), string(digitsOf(user)), zeros(8), string("")];
  return packet(CONNECT, [VERSION, DEVICE_FLAG, ...deviceId, ...userId, ...string(token), ...time, ...publicKey]);
}

function sendPacket(address: Address): Buffer {
  const channel = "group" in address ? [...string(address.group), GROUP] : [...string(PLACEHOLDERS.peer), PERSON];
  const [flags, clientSeq, expiry, signature] = [0, zeros(4), zeros(4), string("")];
  const text = Buffer.from(PLACEHOLDERS.text);
  return packet(SEND, [
    flags,
    ...clientSeq,
    ...string(PLACEHOLDERS.name),
    ...channel,
    ...expiry,
    ...signature,
    ...text,
  ]);
}

/** One user. The server wants a receipt for each message, and gets them in one write, as seldom as Tidings does. */
export class WukongimClient extends BareStream implements Client {
  readonly signedIn: Promise<void>;
  private pendingLogin?: { resolve(): void; reject(error: Error): void };
  private readonly outgoing: StampedFrame;
  private receipts: number[] = [];
  private ackTimer: NodeJS.Timeout | undefined = undefined;

  constructor(
    port: number,
    user: number,
    token: string,
    address: Address,
    private readonly listener: Listener,
  ) {
    super(LOOPBACK, port);
    this.outgoing = new StampedFrame(sendPacket(address), user, address);
    this.signedIn = new Promise((resolve, reject) => (this.pendingLogin = { resolve, reject }));
    this.write(connectPacket(user, token));
  }

  send(number: number, time: number): void {
    this.outgoing.send(this, number, time);
  }

  override close(): void {
    clearTimeout(this.ackTimer);
    this.acknowledge();
    super.close();
  }

  protected broke(problem: string): void {
    if (this.pendingLogin) this.pendingLogin.reject(new Error(`A user ${problem}.`));
    else this.listener.failed(problem);
  }

  protected take(bytes: Buffer, end: number): number {
    const now = ticks();
    let at = 0;
    // Every packet here has at least three bytes, and a length of one or two.
    while (at + 3 <= end) {
      const isLong = bytes[at + 1]! > 0x7f;
      const start = at + (isLong ? 3 : 2);
      const next = start + (bytes[at + 1]! & 0x7f) + (isLong ? bytes[at + 2]! << 7 : 0);
      if (next > end) break;
      const type = bytes[at]! >> 4;
      if (type === RECV) this.receive(bytes, next, now);
      else if (type === SENDACK || type === CONNACK) this.answered(bytes[start + REASON_AT[type]]!);
      else this.broke(`got a packet of type ${type}`);
      at = next;
    }
    return at;
  }

  private answered(reason: number): void {
    if (reason !== SUCCESS) return this.broke(`was refused with reason ${reason}`);
    if (this.pendingLogin) this.pendingLogin.resolve();
    else this.listener.acknowledged();
    this.pendingLogin = undefined;
  }

  private receive(bytes: Buffer, end: number, now: number): void {
    this.receipts.push(RECVACK << 4, RECEIPT_BYTES);
    for (let index = 0; index < RECEIPT_BYTES; index++) this.receipts.push(bytes[end - RECEIPT_FROM_END + index]!);
    this.ackTimer ??= setTimeout(() => this.acknowledge(), ACK_DELAY_MS);
    this.listener.received(bytes, end - TEXT_BYTES, now);
  }

  private acknowledge(): void {
    this.write(Buffer.from(this.receipts));
    this.receipts = [];
    this.ackTimer = undefined;
  }
}
