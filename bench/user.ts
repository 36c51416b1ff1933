import { numberAt, senderAt, timeAt } from "./stamp.js";
import type { Address, Client, Listener } from "./target.js";
import type { Traffic } from "./traffic.js";

/** Where a user writes, whom they hear, and what makes them send again. */
export interface Part {
  address: Address;
  /** They must get every message of the users from `firstHeard` to `lastHeard`, and no other. In a ring, these count back from the user. */
  firstHeard: number;
  lastHeard: number;
  sendsOn?: "acknowledgement" | "own copy";
}

/** Checks each arrival against the one number that may come next from its sender. */
export class User implements Listener {
  client?: Client;
  sent = 0;
  acknowledgements = 0;
  private readonly heard: Int32Array;
  private readonly firstHeard: number;
  /** The sender whose message makes this user send again, or -1. */
  private readonly pacer: number;
  /** In a ring: how many users it has, and how far apart the numbers are that one hears from another. */
  private readonly ringUsers: number;
  private readonly step: number;

  constructor(
    readonly id: number,
    readonly part: Part,
    private readonly traffic: Traffic,
  ) {
    const ring = "peers" in part.address ? part.address : undefined;
    [this.ringUsers, this.step] = [ring?.users ?? 0, ring?.peers ?? 1];
    this.heard = Int32Array.from({ length: part.lastHeard - part.firstHeard + 1 }, (_, place) => (ring ? place : 0));
    this.firstHeard = part.firstHeard;
    this.pacer = part.sendsOn === "own copy" ? id : -1;
  }

  send(): void {
    if (this.traffic.sending && this.sent < this.traffic.sendLimit) this.client!.send(this.sent++);
  }

  acknowledged(): void {
    if (++this.acknowledgements > this.sent) this.failed("got more acknowledgements than it sent messages");
    if (this.part.sendsOn === "acknowledgement") this.send();
  }

  received(bytes: Uint8Array, at: number, now: number): void {
    const sender = senderAt(bytes, at);
    const number = numberAt(bytes, at);
    const place = this.ringUsers ? (this.id - sender - 1 + this.ringUsers) % this.ringUsers : sender - this.firstHeard;
    const due = this.heard[place];
    if (number !== due) {
      const fault = due === undefined ? "not meant for it" : number < due ? "a duplicate" : `though ${due} was next`;
      this.failed(`got message ${number} of user ${sender}, ${fault}`);
      return;
    }
    this.heard[place] = number + this.step;
    this.traffic.delivered++;
    this.traffic.latencies?.record(now - timeAt(bytes, at));
    if (sender === this.pacer) this.send();
  }

  failed(problem: string): void {
    this.traffic.fail(`User ${this.id} ${problem}.`);
  }

  /** How many acknowledgements and messages have yet to reach this user. */
  get awaited(): number {
    const { users } = this.traffic;
    const senderIn = (place: number) =>
      this.ringUsers ? (this.id - place - 1 + this.ringUsers) % this.ringUsers : this.firstHeard + place;
    const messages = this.heard.reduce(
      (sum, due, place) => sum + Math.ceil((users[senderIn(place)]!.sent - due) / this.step),
      0,
    );
    return messages + this.sent - this.acknowledgements;
  }
}
