// Walks a ServerFrame in place. The generated decoder makes several objects and strings for each event, which at
// millions of events a second would leave the servers no core.
import { SendRequest } from "../../../proto/gen/tidings/v1/messages.js";
import { AckRequest, ClientFrame, HelloRequest, Reply } from "../../../proto/gen/tidings/v1/socket.js";
import { BINARY, toFrame } from "../../bare-socket.js";
import type { Packets, Protocol } from "./protocol.js";

// A tag is a field's number times 8, plus 2 if a length follows it.
const HAS_LENGTH = 2;
const PACKET_REPLY = 1 * 8 + HAS_LENGTH;
const PACKET_EVENT = 2 * 8 + HAS_LENGTH;
const REPLY_ID = 1 * 8;
const REPLY_ERROR = 3 * 8 + HAS_LENGTH;
const EVENT_SEQ = 2 * 8;
const EVENT_MESSAGE = 5 * 8 + HAS_LENGTH;
const MESSAGE_TEXT = 3 * 8 + HAS_LENGTH;

const ACK_ID = 2;

let at = 0;

/** Exact below 2^28, which covers every tag, length and `seq` here. A longer number is only skipped. */
function varint(bytes: Buffer): number {
  let byte = bytes[at++]!;
  let value = byte & 0x7f;
  for (let shift = 7; byte > 0x7f; shift += 7) {
    byte = bytes[at++]!;
    if (shift < 28) value |= (byte & 0x7f) << shift;
  }
  return value;
}

/** Moves to the field with this tag, and gives its number or its length; -1 if there is none before `end`. */
function seek(bytes: Buffer, wanted: number, end: number): number {
  while (at < end) {
    const tag = varint(bytes);
    const value = varint(bytes);
    if (tag === wanted) return value;
    if ((tag & 7) === HAS_LENGTH) at += value;
  }
  return -1;
}

function read(bytes: Buffer, start: number, end: number, now: number, packets: Packets): void {
  for (let next = start; next < end;) {
    at = next + 1;
    next = varint(bytes) + at;
    const kind = varint(bytes);
    varint(bytes);
    const body = at;
    if (kind === PACKET_EVENT) {
      const seq = seek(bytes, EVENT_SEQ, next);
      const length = seek(bytes, EVENT_MESSAGE, next) < 0 ? -1 : seek(bytes, MESSAGE_TEXT, next);
      if (length >= 0) packets.message(seq, bytes, at, length, now);
    } else if (kind === PACKET_REPLY) {
      const id = seek(bytes, REPLY_ID, next);
      if (seek(bytes, REPLY_ERROR, next) >= 0) packets.refused(Reply.decode(bytes.subarray(body, next)).error);
      else if (id !== ACK_ID) packets.answered();
    }
  }
}

const call = (method: string, params: Uint8Array, id = 1) =>
  toFrame(BINARY, ClientFrame.encode({ calls: [{ id, method, params }] }).finish());

export const binary: Protocol = {
  subprotocol: "tidings.proto",
  hello: (request) => call("hello", HelloRequest.encode(HelloRequest.create(request)).finish()),
  send: (request) => call("send", SendRequest.encode(SendRequest.create(request)).finish()),
  ack: (request) => call("ack", AckRequest.encode(request).finish(), ACK_ID),
  read,
};
