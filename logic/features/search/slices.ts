import { setImmediate as nextTick } from "node:timers/promises";

/** Folding this much takes a millisecond or two. */
const BYTES_PER_SLICE = 128 << 10;

/** Counts the bytes that a loop goes through, so that it can let other calls run between its slices. */
export class Slices {
  private bytes = 0;

  /** Returns a promise to wait for, if these bytes fill a slice. */
  add(bytes: number): Promise<void> | undefined {
    this.bytes += bytes;
    if (this.bytes < BYTES_PER_SLICE) return undefined;
    this.bytes = 0;
    return nextTick();
  }
}
