/** How far the index has come in one conversation. One that is shorter than a block has no row. */
export interface Progress {
  conversation: number;
  /** The blocks up to this event are indexed. Rows of later blocks are left from before, and are not used. */
  indexed_seq: number;
  /** Those blocks show every edit, recall and erasure up to this event. */
  followed_seq: number;
  /** They hold nothing of the events up to this one, which retention has deleted. */
  dropped_seq: number;
  /** Rises with each write, so that of two nodes that index at once, one fails. */
  version: number;
}

/** One full block of a conversation's events. */
export interface Block {
  conversation: number;
  /** The block's last event. */
  seq: number;
  oldest_at: number;
  newest_at: number;
  /** A Bloom filter of its messages' terms. */
  signature: Uint8Array;
}

declare module "../../database/tables.js" {
  interface Tables {
    search_blocks: Block;
    search_progress: Progress;
  }
}
