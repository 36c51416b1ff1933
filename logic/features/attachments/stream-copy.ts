import type { Readable } from "node:stream";

interface Streams {
  read(id: string): Promise<Readable | undefined>;
  write(id: string, size: number, bytes: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<void>;
}

/** Copies a file by way of this node, and returns whether there is one. */
export async function copyByStream(store: Streams, fromId: string, toId: string, size: number, signal: AbortSignal) {
  const bytes = await store.read(fromId);
  if (!bytes) return false;
  await store.write(toId, size, bytes, signal).finally(() => bytes.destroy());
  return true;
}
