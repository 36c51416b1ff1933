import { join } from "node:path";
import type { Readable } from "node:stream";
import { SettingError } from "../../../common/config/settings.js";
import type { Deps } from "./deps.js";
import { DiskStore } from "./disk-store.js";
import { credentialSourceOf } from "./s3-credentials.js";
import { S3Store } from "./s3-store.js";

/** Both ends are included, as in HTTP. */
export interface ByteRange {
  start: number;
  end: number;
}

/** Keeps files by id, and streams them. Every node sees the same files. */
export interface FileStore {
  /** Throws `NoRoom` if a file of this size could not be written now. */
  requireRoom(size: number): Promise<void>;
  /** Resolves once all `size` bytes are durable. If it fails, it may leave a part behind. */
  write(id: string, size: number, bytes: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<void>;
  /** Gives a file other content. Whatever fails, the file has its old or its new content in full. */
  replace(id: string, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  /** Makes a second file with the same `size` bytes, which outlives the first. Resolves with whether there is a first. */
  copy(fromId: string, toId: string, size: number, signal: AbortSignal): Promise<boolean>;
  /** Resolves with nothing if there is no such file. */
  read(id: string, range?: ByteRange): Promise<Readable | undefined>;
  /** Removing what is not there is no error. */
  remove(id: string): Promise<void>;
}

const TRANSFER_TIMEOUT_MS = 30_000;

/** Limits the time that moving one photo to or from the store may take. */
export const transferTimeout = () => AbortSignal.timeout(TRANSFER_TIMEOUT_MS);

export const thumbnailIdOf = (id: string) => `${id}.thumbnail`;

/** Removes an upload's file, and its thumbnail if it has one. */
export async function removeUploadFiles(store: FileStore, id: string): Promise<void> {
  await Promise.all([store.remove(id), store.remove(thumbnailIdOf(id))]);
}

/** A cluster has no default store, because a node's own disk would hide each file from the other nodes. */
export function storeOf({ settings, dataDir, log }: Deps): FileStore | undefined {
  const { attachmentsDir, s3Url, s3Region, s3AccessKeyId, s3SecretAccessKey, s3SessionToken } = settings;
  if (!(s3Url ?? s3AccessKeyId ?? s3SecretAccessKey ?? s3SessionToken)) {
    const folder = attachmentsDir ?? (dataDir && join(dataDir, "attachments"));
    return folder ? new DiskStore(folder, settings.diskReserveBytes) : undefined;
  }
  if (attachmentsDir) throw new SettingError("TIDINGS_ATTACHMENTS_DIR: cannot be set together with the S3 settings");
  if (!s3Url) throw new SettingError("TIDINGS_S3_URL: is not set, although a key for S3 is");
  return new S3Store(s3Url, s3Region, credentialSourceOf(settings, log));
}
