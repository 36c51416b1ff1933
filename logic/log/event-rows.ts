import type { Insertable } from "kysely";
import { decode, encode } from "../../common/wire.js";
import { Event } from "../../proto/gen/tidings/v1/event.js";
import { selectInChunks, tuplesIn } from "../database/bulk.js";
import type { Db } from "../database/database.js";
import type { Tables } from "../database/tables.js";
import { storedForm } from "./revisions.js";

export type EventRow = Insertable<Tables["events"]>;

/** A frame of one event is two nested length prefixes and then the event, so the event is not encoded twice. */
function eventIn(frame: Buffer): Buffer {
  let start = 0;
  for (let prefixes = 0; prefixes < 2; prefixes++) for (start++; frame[start++]! & 0x80;);
  return frame.subarray(start);
}

export function rowOf(conversation: number, event: Event, frame?: Buffer): EventRow {
  const { message } = event;
  return {
    conversation,
    seq: event.seq,
    sender: event.senderId,
    client_id: message ? message.clientId : null,
    message_id: message ? message.messageId : null,
    counts: message && !message.recalled ? 1 : 0,
    sent_at: event.sentAt,
    payload: frame && !event.edited ? eventIn(frame) : encode(Event, storedForm(event)),
  };
}

export const eventOf = ({ payload }: { payload: Uint8Array }): Event => decode(Event, payload);

/** Stored events by their conversation's key and their `seq`. */
export class EventsBySeq {
  private readonly events = new Map<string, Event>();

  static async load(db: Db, places: readonly (readonly [conversation: number, seq: number])[]): Promise<EventsBySeq> {
    const found = new EventsBySeq();
    const rows = await selectInChunks(places, (chunk) =>
      db
        .selectFrom("events")
        .select(["conversation", "seq", "payload"])
        .where(tuplesIn(["conversation", "seq"], chunk)),
    );
    for (const row of rows) found.events.set(`${row.conversation} ${row.seq}`, eventOf(row));
    return found;
  }

  get(conversation: number, seq: number): Event | undefined {
    return this.events.get(`${conversation} ${seq}`);
  }
}
