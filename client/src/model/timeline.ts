import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import type { StreamPiece } from "../../../proto/gen/tidings/v1/socket.js";
import { byteLength } from "../base/text.js";
import type { MembershipChange } from "./membership-change.js";
import { changedBy, type Message, revise } from "./message.js";

/** How many new messages are held, beyond those that the application asked for, before the oldest are let go. */
const WINDOW_MESSAGES = 500;
/** How many more are held while the application retains them: over a minute of a very busy lobby. */
const RETAINED_MESSAGES = 10_000;
/** The most stream pieces that wait for their message or for an earlier piece. It is a few seconds' worth. */
const MAX_EARLY_PIECES = 100;

/** Messages of one conversation, with none missing between them. */
export class Timeline {
  #limit = WINDOW_MESSAGES;
  #earlyPieces: StreamPiece[] = [];

  constructor(
    /** Every message from this `seq` on is here. */
    public fromSeq: number,
    public messages: Message[] = [],
    /** The changes among those messages, oldest first. A change to the list replaces it. */
    public membershipChanges: readonly MembershipChange[] = [],
  ) {}

  append(message: Message, isRetained = false): void {
    const excess = this.messages.push(message) - this.#limit - (isRetained ? RETAINED_MESSAGES : 0);
    if (excess > 0) this.dropBelow(this.messages[excess]!.seq);
  }

  addMembershipChanges(changes: MembershipChange[]): void {
    if (changes.length === 0) return;
    const all = [...this.membershipChanges, ...changes].sort((a, b) => a.seq - b.seq);
    this.membershipChanges = all.slice(-this.#limit);
  }

  /** Makes sure that new messages do not push out the oldest while a page before them is on its way. */
  makeRoom(): void {
    this.#limit = this.messages.length + WINDOW_MESSAGES;
  }

  prepend(messages: Message[], fromSeq: number): void {
    this.messages = [...messages, ...this.messages];
    this.fromSeq = fromSeq;
    this.makeRoom();
  }

  /** Adds a page of history at the end. Unlike `append`, it lets go of nothing. */
  extend(messages: Message[]): void {
    this.messages.push(...messages);
    this.makeRoom();
  }

  /** Puts in their places those of some messages that belong between the others. */
  merge(messages: Message[]): void {
    const missing = messages.filter(({ seq }) => seq >= this.fromSeq && !this.find(seq));
    if (missing.length > 0) this.messages = [...this.messages, ...missing].sort((a, b) => a.seq - b.seq);
  }

  /** Lets go of all but the newest `count`, unless the application has asked for older ones. */
  keepNewest(count: number): void {
    if (this.#limit === WINDOW_MESSAGES && this.messages.length > count) this.dropBelow(this.messages.at(-count)!.seq);
  }

  find(seq: number): Message | undefined {
    return seq >= this.fromSeq ? this.messages[this.#indexOf(seq)] : undefined;
  }

  dropBelow(seq: number): void {
    this.fromSeq = Math.max(this.fromSeq, seq);
    while (this.messages[0] && this.messages[0].seq < seq) this.messages.shift();
    if (this.membershipChanges[0] && this.membershipChanges[0].seq < seq)
      this.membershipChanges = this.membershipChanges.filter((change) => change.seq >= seq);
  }

  /** Applies an event to the messages that it concerns, and returns them. */
  revise(event: Event): Message[] {
    const apply = (index: number) => this.#replace(index, (message) => revise(message, event));
    if (event.erased) return [...this.messages.keys()].flatMap(apply);
    return changedBy(event).flatMap((seq) => apply(this.#indexOf(seq)));
  }

  /** Marks the open streams as cut short, for a reader who will get no more of them, and returns them. */
  interruptStreams(): Message[] {
    const interrupt = (message: Message) =>
      message.streaming ? { ...message, streaming: false, interrupted: true } : message;
    return [...this.messages.keys()].flatMap((index) => this.#replace(index, interrupt));
  }

  /** Appends to a streamed message the pieces that continue its text. Returns the message if it grew. */
  applyPieces(seq: number, piece?: StreamPiece): Message[] {
    if (piece) this.#earlyPieces = [...this.#earlyPieces.slice(-MAX_EARLY_PIECES), piece];
    if (this.#earlyPieces.length === 0) return [];
    return this.#replace(this.#indexOf(seq), (message) => {
      let { text } = message;
      const pieces = this.#earlyPieces.filter((each) => each.seq === seq).sort((a, b) => a.offset - b.offset);
      for (const each of pieces) if (message.streaming && each.offset === byteLength(text)) text += each.text;
      const endOffset = message.streaming ? byteLength(text) : Infinity;
      this.#earlyPieces = this.#earlyPieces.filter((each) => each.seq !== seq || each.offset > endOffset);
      return text === message.text ? message : { ...message, text };
    });
  }

  #indexOf(seq: number): number {
    return this.messages.findLastIndex((message) => message.seq === seq);
  }

  #replace(index: number, change: (message: Message) => Message): Message[] {
    const before = this.messages[index];
    if (!before) return [];
    const after = change(before);
    this.messages[index] = after;
    return after === before ? [] : [after];
  }
}
