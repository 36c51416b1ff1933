import type { Insertable } from "kysely";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { Event } from "../../../proto/gen/tidings/v1/event.js";
import { selectInChunks, tuplesIn } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";
import { present, sourceSeqOf, storedForm, type PresentEvent } from "../model/event.js";
import { isOnlyInThread } from "../model/message.js";

export type EventRow = Insertable<Tables["events"]>;

/** A frame of one event is two nested length prefixes and then the event, so the event is not encoded twice. */
function eventIn(frame: Buffer): Buffer {
  let start = 0;
  for (let prefixes = 0; prefixes < 2; prefixes++) {
    // A prefix is a one-byte tag and a varint, in which every byte but the last has its top bit set.
    start++;
    while (frame[start]! & 0x80) start++;
    start++;
  }
  return frame.subarray(start);
}

export function rowOf(conversation: number, event: Event, frame?: Buffer): EventRow {
  const { message } = event;
  const stored = storedForm(event);
  return {
    conversation,
    seq: event.seq,
    sender: event.senderId,
    client_id: message ? message.clientId : null,
    message_id: message ? message.messageId : null,
    counts: message && !message.recalled && !isOnlyInThread(message) ? 1 : 0,
    sent_at: event.sentAt,
    payload: frame && stored === event ? eventIn(frame) : encode(Event, stored),
  };
}

export const eventOf = ({ payload }: { payload: Uint8Array }): Event => decode(Event, payload);

/** Where an event is stored. */
export type EventKey = readonly [conversation: number, seq: number];

/** Stored events by their conversation's key and their `seq`. */
export class EventsBySeq {
  private readonly events = new Map<string, Event>();

  static async load(db: Db, eventKeys: readonly EventKey[]): Promise<EventsBySeq> {
    const found = new EventsBySeq();
    await found.loadMissing(db, eventKeys);
    return found;
  }

  async loadMissing(db: Db, eventKeys: readonly EventKey[]): Promise<void> {
    const missing = eventKeys.filter((eventKey) => !this.get(...eventKey));
    const distinct = [...new Map(missing.map((eventKey) => [eventKey.join(), eventKey])).values()];
    const rows = await selectInChunks(distinct, (chunk) =>
      db
        .selectFrom("events")
        .select(["conversation", "payload"])
        .where(tuplesIn(["conversation", "seq"], chunk)),
    );
    for (const row of rows) this.add(row.conversation, eventOf(row));
  }

  add(conversation: number, event: Event): void {
    this.events.set(`${conversation} ${event.seq}`, event);
  }

  get(conversation: number, seq: number): Event | undefined {
    return this.events.get(`${conversation} ${seq}`);
  }
}

/** Gives stored events their messages' present content. Those messages are read unless they are among the events. */
export async function loadPresent(
  db: Db,
  stored: readonly (readonly [conversation: number, event: Event])[],
): Promise<PresentEvent[]> {
  const eventKeys = stored.flatMap(([key, event]) => (sourceSeqOf(event) ? [[key, sourceSeqOf(event)] as const] : []));
  if (eventKeys.length === 0) return stored.map(([, event]) => present(event, undefined));
  const sources = new EventsBySeq();
  for (const [key, event] of stored) sources.add(key, event);
  await sources.loadMissing(db, eventKeys);
  return stored.map(([key, event]) => present(event, sources.get(key, sourceSeqOf(event))?.message));
}
