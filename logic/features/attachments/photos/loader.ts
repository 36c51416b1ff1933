import { addAbortSignal } from "node:stream";
import { Pool } from "../../../../common/async/pool.js";
import { Refusal } from "../../../../common/errors.js";
import { transferTimeout, type FileStore } from "../store.js";
import { formatOf, SIGNATURE_BYTES } from "./formats.js";

/** A photo is in memory while it is worked on, so only eight are at a time, and one more that is large. */
const LARGE_PHOTO_BYTES = 16 << 20;
const USUAL_PHOTOS_AT_ONCE = 8;

interface StoredFile {
  id: string;
  size: number;
}

/** Reads photos from the store into memory. */
export class PhotoLoader {
  private readonly usualTurns = new Pool(Array.from({ length: USUAL_PHOTOS_AT_ONCE }, (_, turn) => turn));
  private readonly largeTurns = new Pool([0]);

  constructor(private readonly store: FileStore) {}

  async formatOf({ id, size }: StoredFile) {
    return size > 0 ? formatOf(await this.read(id, Math.min(size, SIGNATURE_BYTES), true)) : undefined;
  }

  /** The bytes are in memory of their own, which can go to another thread. */
  withBytes<Result>({ id, size }: StoredFile, work: (file: Buffer<ArrayBuffer>) => Promise<Result>): Promise<Result> {
    const turns = size > LARGE_PHOTO_BYTES ? this.largeTurns : this.usualTurns;
    return turns.lend(async () => work(await this.read(id, size)));
  }

  /** Reads a file of up to `maxBytes`, or that many of its first bytes. */
  private async read(id: string, maxBytes: number, isStart = false): Promise<Buffer<ArrayBuffer>> {
    const body = await this.store.read(id, isStart ? { start: 0, end: maxBytes - 1 } : undefined);
    if (!body) throw new Refusal("ATTACHMENT_NOT_FOUND", "The store no longer has this file.");
    const bytes = Buffer.from(new ArrayBuffer(maxBytes));
    let length = 0;
    for await (const chunk of addAbortSignal(transferTimeout(), body) as AsyncIterable<Buffer>) {
      // This throws if the file is longer, so that none is ever cut short.
      bytes.set(chunk, length);
      length += chunk.length;
    }
    return bytes.subarray(0, length);
  }
}
