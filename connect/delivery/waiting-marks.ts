import { hashOf } from "../../common/cluster/rendezvous.js";
import type { Qualified } from "../../common/ids.js";

/** The most conversations that one `ack` may name, and that one user may have waiting. */
export const MAX_ACKED_CONVERSATIONS = 1000;
const MAX_WAITING_MARKS = 500_000;
/** Marks share commits with sends, so only this many are reported at a time. */
export const MARKS_IN_FLIGHT = 200;
/** Each report covers one shard, since one large report would delay sends. */
export const SHARDS = 10;

/** Each user's conversations, or each conversation's users, with their highest `seq`. */
type Shard = Map<Qualified, Map<string, number>>;

/** The delivered marks that wait to be reported. Only the highest of a user in a conversation is kept. */
export class WaitingMarks {
  private readonly shards = Array.from({ length: SHARDS }, (): Shard => new Map());
  /** Needed only if the keys are conversations. Otherwise a user's marks are all in one map, which has their count. */
  private readonly countByUser?: Map<string, number>;
  private nextShard = 0;
  private count = 0;

  /** The marks with one key are reported together. */
  constructor(keyedBy: "user" | "conversation") {
    if (keyedBy === "conversation") this.countByUser = new Map();
  }

  /** Of the user and the conversation, `other` is the one that is not the key. Returns false if too many are waiting. */
  add(key: Qualified, other: string, seq: number): boolean {
    const shard = this.shards[hashOf(key) % SHARDS]!;
    const marks = shard.get(key) ?? new Map<string, number>();
    const known = marks.get(other);
    if (known === undefined) {
      const ofUser = this.countByUser ? (this.countByUser.get(other) ?? 0) : marks.size;
      if (ofUser >= MAX_ACKED_CONVERSATIONS || this.count >= MAX_WAITING_MARKS) return false;
      this.countByUser?.set(other, ofUser + 1);
      this.count++;
    }
    marks.set(other, Math.max(seq, known ?? 0));
    shard.set(key, marks);
    return true;
  }

  /** Removes the next shard's marks, and returns them. */
  takeShard(): Shard {
    const index = this.nextShard;
    this.nextShard = (index + 1) % SHARDS;
    const shard = this.shards[index]!;
    this.shards[index] = new Map();
    for (const marks of shard.values()) {
      this.count -= marks.size;
      if (this.countByUser) for (const user of marks.keys()) decrement(this.countByUser, user);
    }
    return shard;
  }

  /** Calls `report` once for each shard. */
  reportAll(report: () => Promise<void>): Promise<unknown> {
    return Promise.all(this.shards.map(report));
  }
}

function decrement(counts: Map<string, number>, key: string): void {
  const left = counts.get(key)! - 1;
  if (left > 0) counts.set(key, left);
  else counts.delete(key);
}
