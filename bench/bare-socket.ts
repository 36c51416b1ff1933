// A minimal WebSocket client. It allocates nothing for a frame that it reads, and makes one system call for a frame that
// it writes.
import { randomBytes } from "node:crypto";
import { BareStream } from "./bare-stream.js";
import { ticks } from "./stamp.js";

export const TEXT = 1;
export const BINARY = 2;
const CLOSE = 8;
const PING = 9;
const PONG = 10;
const FINAL = 0x80;
const MASKED = 0x80;

export interface FrameReader {
  opened(): void;
  /** The payload is `bytes[start..end]`, and is valid only during the call. */
  frame(bytes: Buffer, start: number, end: number, now: number): void;
  broke(problem: string): void;
}

/** A client's frame of under 64 KiB. Its mask is zero, so the payload can be changed in place. */
export function toFrame(opcode: number, payload: Uint8Array): Buffer {
  const { length } = payload;
  const size = length < 126 ? [MASKED | length] : [MASKED | 126, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([FINAL | opcode, ...size, 0, 0, 0, 0]), payload]);
}

/** `size` is a frame's second byte. 126 and 127 mean that the length follows, in 2 or 8 bytes. */
function headerLength(size: number): number {
  if (size < 126) return 2;
  return size === 126 ? 4 : 10;
}

function payloadLength(bytes: Buffer, at: number, size: number): number {
  if (size < 126) return size;
  return size === 126 ? bytes.readUInt16BE(at + 2) : bytes.readUInt32BE(at + 6);
}

export class BareSocket extends BareStream {
  private upgraded = false;

  constructor(
    url: URL,
    subprotocol: string | undefined,
    private readonly reader: FrameReader,
  ) {
    super(url.hostname, Number(url.port));
    const request = [
      `GET ${url.pathname}${url.search} HTTP/1.1`,
      `Host: ${url.host}`,
      "Connection: Upgrade",
      "Upgrade: websocket",
      "Sec-WebSocket-Version: 13",
      `Sec-WebSocket-Key: ${randomBytes(16).toString("base64")}`,
      ...(subprotocol ? [`Sec-WebSocket-Protocol: ${subprotocol}`] : []),
    ];
    this.write(Buffer.from(`${request.join("\r\n")}\r\n\r\n`));
  }

  protected broke(problem: string): void {
    this.reader.broke(problem);
  }

  protected take(bytes: Buffer, end: number): number {
    const start = this.upgraded ? 0 : this.readUpgrade(bytes.toString("latin1", 0, end));
    return this.upgraded ? this.readFrames(bytes, start, end) : 0;
  }

  private readUpgrade(response: string): number {
    const length = response.indexOf("\r\n\r\n");
    if (length < 0) return 0;
    this.upgraded = response.startsWith("HTTP/1.1 101");
    if (this.upgraded) this.reader.opened();
    else this.reader.broke(`was refused a WebSocket: ${response}`);
    return length + 4;
  }

  /** Returns the offset of the first incomplete frame. */
  private readFrames(bytes: Buffer, from: number, end: number): number {
    const now = ticks();
    let at = from;
    while (at + 2 <= end) {
      const size = bytes[at + 1]!;
      const start = at + headerLength(size);
      if (start > end) break;
      const next = start + payloadLength(bytes, at, size);
      if (next > end) break;
      const opcode = bytes[at]! ^ FINAL;
      if (opcode === BINARY || opcode === TEXT) this.reader.frame(bytes, start, next, now);
      else this.readControl(opcode, bytes.subarray(start, next));
      at = next;
    }
    return at;
  }

  private readControl(opcode: number, payload: Buffer): void {
    if (opcode === PING) this.write(toFrame(PONG, payload));
    else if (opcode === CLOSE) this.reader.broke(`was closed: ${payload.toString("utf8", 2)}`);
    else if (opcode !== PONG) this.reader.broke("got a fragmented or compressed frame");
  }
}
