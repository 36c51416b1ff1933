import { numberAt, senderAt, ticks, timeAt } from "./stamp.js";
import type { Address, Client, Listener } from "./target.js";
import type { Traffic } from "./traffic.js";

/** Where a user writes, whom they hear, and what makes them send again. */
export interface Part {
  address: Address;
  /** They must get every message of the users from `firstHeard` to `lastHeard`, and no other. In a ring, these count back from the user. */
  firstHeard: number;
  lastHeard: number;
  sendsOn?: "acknowledgement" | "delivery";
  /** The user who sends again when this one gets their message. */
  paces?: number;
}

function faultOf(number: number, due: number | undefined): string {
  if (due === undefined) return "not meant for it";
  return number < due ? "a duplicate" : `though ${due} was next`;
}

/** Checks each arrival against the one number that may come next from its sender. */
export class User implements Listener {
  client?: Client;
  sent = 0;
  acknowledgements = 0;
  private readonly heard: Int32Array;
  private readonly firstHeard: number;
  /** The sender who sends again when this user gets their message, or -1. */
  private readonly paces: number;
  /** Messages that came before their turn, from a server that may reorder. Each is named by `keyOf`. */
  private readonly early = new Set<number>();
  /** In a ring: how many users it has, and how far apart the numbers are that one hears from another. */
  private readonly ringUsers: number;
  private readonly step: number;

  constructor(
    readonly id: number,
    readonly part: Part,
    private readonly traffic: Traffic,
  ) {
    const ring = "peers" in part.address ? part.address : undefined;
    this.ringUsers = ring?.users ?? 0;
    this.step = ring?.peers ?? 1;
    this.heard = Int32Array.from({ length: part.lastHeard - part.firstHeard + 1 }, (_, slot) => (ring ? slot : 0));
    this.firstHeard = part.firstHeard;
    this.paces = part.paces ?? -1;
  }

  /** Latency counts from `time`. */
  send(time = ticks()): void {
    if (this.traffic.sending && this.sent < this.traffic.sendLimit) this.client!.send(this.sent++, time);
  }

  acknowledged(): void {
    this.acknowledgements++;
    if (this.acknowledgements > this.sent) this.failed("got more acknowledgements than it sent messages");
    if (this.part.sendsOn === "acknowledgement") this.send();
  }

  received(bytes: Uint8Array, at: number, now: number): void {
    const sender = senderAt(bytes, at);
    const number = numberAt(bytes, at);
    const slot = this.ringUsers ? (this.id - sender - 1 + this.ringUsers) % this.ringUsers : sender - this.firstHeard;
    const due = this.heard[slot];
    if (number === due) {
      this.advance(slot);
    } else if (this.mayComeEarly(slot, number)) {
      this.early.add(this.keyOf(slot, number));
      this.traffic.reordered++;
    } else {
      this.failed(`got message ${number} of user ${sender}, ${faultOf(number, due)}`);
      return;
    }
    // Some servers send a sender no copy, so none is counted.
    if (sender === this.id) return;
    this.traffic.delivered++;
    this.traffic.latencies?.record(now - timeAt(bytes, at));
    if (sender === this.paces) this.traffic.users[sender]!.send();
  }

  private advance(slot: number): void {
    do this.heard[slot]! += this.step;
    while (this.early.size > 0 && this.early.delete(this.keyOf(slot, this.heard[slot]!)));
  }

  private mayComeEarly(slot: number, number: number): boolean {
    const isLater = number > (this.heard[slot] ?? Infinity);
    return isLater && this.traffic.target.mayReorder === true && !this.early.has(this.keyOf(slot, number));
  }

  private keyOf(slot: number, number: number): number {
    return number * this.heard.length + slot;
  }

  failed(problem: string): void {
    this.traffic.fail(`User ${this.id} ${problem}.`);
  }

  /** How many acknowledgements and messages have yet to reach this user. */
  get awaited(): number {
    const { users, target } = this.traffic;
    const senderIn = (slot: number) =>
      this.ringUsers ? (this.id - slot - 1 + this.ringUsers) % this.ringUsers : this.firstHeard + slot;
    const messages = this.heard.reduce((sum, due, slot) => {
      const sender = users[senderIn(slot)]!;
      return sender === this && target.sendsNoOwnCopy ? sum : sum + Math.ceil((sender.sent - due) / this.step);
    }, 0);
    return messages + this.sent - this.acknowledgements;
  }
}
