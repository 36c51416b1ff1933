import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import { TEXT, toFrame } from "../../bare-socket.js";
import { TEXT_BYTES } from "../../stamp.js";
import type { Protocol } from "./protocol.js";

interface Item {
  method?: string;
  params?: Event;
  error?: unknown;
}

const text = Buffer.alloc(TEXT_BYTES);

const call = (method: string, params: object, id?: number) =>
  toFrame(TEXT, Buffer.from(JSON.stringify({ jsonrpc: "2.0", id, method, params })));

/** Parses as an ordinary client does, so in the group workload the driver is the limit. */
export const json: Protocol = {
  hello: (request) => call("hello", request, 1),
  send: (request) => call("send", request, 1),
  ack: (request) => call("ack", request),
  read(bytes, start, end, now, packets) {
    const frame = JSON.parse(bytes.toString("utf8", start, end)) as Item | Item[];
    for (const { method, params, error } of Array.isArray(frame) ? frame : [frame]) {
      if (error) packets.refused(error);
      else if (!method) packets.answered();
      else if (method === "event" && params?.message) {
        packets.message(params.seq, text, 0, text.write(params.message.text, "latin1"), now);
      }
    }
  },
};
