import { descriptors } from "../common/descriptors.js";
import { jsonWriter } from "../common/json.js";
import { asBuffer, decode } from "../common/wire.js";
import { ServerFrame, type Packet } from "../proto/gen/tidings/v1/socket.js";

const NOTIFICATIONS = descriptors.getMessage("tidings.v1.Packet")!.fields.map((field) => ({
  name: field.localName as keyof Packet,
  toJson: jsonWriter(field.message!),
}));

/** Notifications on their way to many sessions. They are turned into JSON once, and only if a session needs it. */
export class Frame {
  readonly binary: Buffer;
  private cachedTexts: Buffer[] | undefined = undefined;

  constructor(encoded: Uint8Array) {
    this.binary = asBuffer(encoded);
  }

  get texts(): Buffer[] {
    return (this.cachedTexts ??= decode(ServerFrame, this.binary).packets.flatMap((packet) => {
      const known = NOTIFICATIONS.find(({ name }) => packet[name]);
      if (!known) return [];
      return Buffer.from(`{"jsonrpc":"2.0","method":"${known.name}","params":${known.toJson(packet[known.name]!)}}`);
    }));
  }
}
