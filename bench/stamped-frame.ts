import type { BareStream } from "./bare-stream.js";
import { NAME_BYTES, TEXT_BYTES, writeName, writeStamp } from "./stamp.js";
import { peerOf, type Address } from "./target.js";

const USER_DIGITS = 5;
const ZERO = 48;

/** The parts of a frame that each send overwrites. */
export const PLACEHOLDERS = {
  name: "#".repeat(NAME_BYTES),
  text: "~".repeat(TEXT_BYTES),
  peer: "^".repeat(USER_DIGITS),
};

/** Every user's number has the same width, so that it can be overwritten in place. */
export const digitsOf = (user: number) => String(user).padStart(USER_DIGITS, "0");

/** One user's frame for sending, built once and stamped anew for each message. */
export class StampedFrame {
  private readonly nameAt: number;
  private readonly textAt: number;
  private readonly peerAt: number;

  constructor(
    private frame: Buffer,
    private readonly user: number,
    private readonly address: Address,
  ) {
    this.nameAt = frame.indexOf(PLACEHOLDERS.name);
    this.textAt = frame.indexOf(PLACEHOLDERS.text);
    this.peerAt = frame.indexOf(PLACEHOLDERS.peer);
  }

  send(socket: BareStream, number: number, time: number): void {
    const { frame, user, address } = this;
    if (this.nameAt >= 0) writeName(frame, this.nameAt, user, number);
    writeStamp(frame, this.textAt, user, number, time);
    if (!("group" in address)) {
      let peer = peerOf(user, address, number);
      for (let at = this.peerAt + USER_DIGITS - 1; at >= this.peerAt; at--, peer = Math.floor(peer / 10))
        frame[at] = ZERO + (peer % 10);
    }
    if (!socket.write(frame)) this.frame = Buffer.from(frame);
  }
}
