import { type Change, markedThreadOf, type PendingChange } from "../model/change.js";
import type { Hold, Message } from "../model/message.js";
import type { Entry } from "./entry.js";

/** Orders entries as they were written. Two tabs may pick the same turn, and must still agree on an order. */
function byTurn({ unsent: one, key }: Entry, { unsent: other, key: otherKey }: Entry): number {
  return one.turn - other.turn || one.params.clientSentAt - other.params.clientSentAt || (key < otherKey ? -1 : 1);
}

const isReadMark = (entry: Entry) => entry.unsent.change?.method === "markRead";

/** One conversation's part of the outbox, and the rules for the order in which it is sent. */
export class Queue {
  /** The messages, edits, recalls, reactions and pins, by turn. */
  readonly ordered: Entry[] = [];
  /** A read mark only rises, so read marks need no place in the order, and hold nothing up. */
  readonly #readMarks: Entry[] = [];
  /** The entries that the server has accepted, and whose event has not arrived yet. */
  readonly sent = new Set<Entry>();
  #changeCount = 0;

  get size(): number {
    return this.ordered.length + this.#readMarks.length;
  }

  add(entry: Entry): void {
    const entries = isReadMark(entry) ? this.#readMarks : this.ordered;
    entries.splice(entries.findLastIndex((each) => byTurn(each, entry) < 0) + 1, 0, entry);
    if (entry.unsent.change) this.#changeCount++;
  }

  delete(entry: Entry): void {
    const entries = isReadMark(entry) ? this.#readMarks : this.ordered;
    entries.splice(entries.indexOf(entry), 1);
    this.sent.delete(entry);
    if (entry.unsent.change) this.#changeCount--;
  }

  /** The messages to show. Those behind a held entry are held for the same reason, and at least as long. */
  messages(): Message[] {
    const messages = [];
    let held: Hold | undefined;
    for (const entry of this.ordered) {
      held = entry.held ?? held;
      if (!entry.message || entry.isEchoed) continue;
      const shownHold = entry.status === "sending" ? held : undefined;
      if (entry.message.held !== shownHold) entry.show({ held: shownHold });
      messages.push(entry.message);
    }
    return messages;
  }

  changes(): PendingChange[] {
    if (this.#changeCount === 0) return [];
    return [...this.ordered, ...this.#readMarks].flatMap(({ unsent: { change, params } }) =>
      change ? [{ change, madeAt: params.clientSentAt }] : [],
    );
  }

  /** Finds a waiting read mark that makes `mark` needless. */
  findReadMark(mark: Change): Entry | undefined {
    const covers = (other: Change) =>
      markedThreadOf(other) === markedThreadOf(mark) && other.params.seq >= mark.params.seq;
    return this.#readMarks.find(({ isWaiting, unsent }) => isWaiting && covers(unsent.change!));
  }

  stopAttempts(): void {
    for (const entry of [...this.ordered, ...this.#readMarks]) entry.stopAttempt();
  }

  /** The entries that may be sent now. */
  startable(): Entry[] {
    return [this.#nextInOrder(), this.#nextReadMark()].filter((entry) => entry !== undefined);
  }

  /**
   * One entry is on its way at a time, because the server may accept a later one after it refused an earlier one for the
   * moment. There are two exceptions: texts and changes pass a slow upload, and changes pass a message in slow mode.
   */
  #nextInOrder(): Entry | undefined {
    let areFilesBlocked = false;
    let areMessagesBlocked = false;
    for (const entry of this.ordered) {
      if (!entry.isWaiting) continue;
      const { change, upload, keepOrder = false } = entry.unsent;
      if (!entry.attempt) {
        const isBlocked = !change && (areMessagesBlocked || (areFilesBlocked && (upload ?? keepOrder)));
        if (!isBlocked) return entry;
        if (keepOrder) areMessagesBlocked = true;
      } else if (entry.isSlowUpload) {
        areFilesBlocked = true;
        if (keepOrder) areMessagesBlocked = true;
      } else if (entry.held?.reason === "SLOW_MODE") {
        areMessagesBlocked = true;
      } else {
        return undefined;
      }
    }
    return undefined;
  }

  /** The highest mark goes first, after which the lower ones need no call. */
  #nextReadMark(): Entry | undefined {
    const waiting = this.#readMarks.filter(({ isWaiting }) => isWaiting);
    if (waiting.some(({ attempt }) => attempt)) return undefined;
    return waiting.sort((a, b) => b.unsent.change!.params.seq - a.unsent.change!.params.seq)[0];
  }
}
