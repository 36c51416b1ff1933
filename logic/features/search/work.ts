import type { Caller } from "../../auth/caller.js";

// In the units of logic/api/costs.ts. docs/guide/limits.md lists these for users.
const PER_SIGNATURE = 1 / 500;
const PER_ROW = 1 / 100;
const PER_BYTE = 1 / (64 << 10);
const PER_CHECK = 1 / 4;

/** After this much, a call returns what it has, with a cursor. It covers a word that a million messages lack. */
const MAX_PER_CALL = 400;
/** After this much, it counts as a heavy call of this cost, so that only two such searches run at once. */
const HEAVY_FROM = 16;
/** After this much, it lets other heavy calls have their turns. */
const PER_TURN = 100;

/** Counts what one search does, and charges its caller for it. */
export class Work {
  private units = 0;
  private turnEndsAt = PER_TURN;

  constructor(private readonly caller: Caller) {}

  get isSpent(): boolean {
    return this.units >= MAX_PER_CALL;
  }

  addSignatures(count: number): void {
    this.add(count * PER_SIGNATURE);
  }

  addRows(count: number): void {
    this.add(count * PER_ROW);
  }

  addBytes(count: number): void {
    this.add(count * PER_BYTE);
  }

  /** A candidate that was read by itself, as its reader may see it. */
  addCheck(bytes: number): void {
    this.add(PER_CHECK + bytes * PER_BYTE);
  }

  async takeTurns(): Promise<void> {
    if (this.units < HEAVY_FROM) return;
    if (this.units < this.turnEndsAt) return this.caller.becomeHeavy(HEAVY_FROM);
    this.turnEndsAt = this.units + PER_TURN;
    await this.caller.nextTurn(HEAVY_FROM);
  }

  private add(units: number): void {
    this.units += units;
    this.caller.extraCost += units;
  }
}
