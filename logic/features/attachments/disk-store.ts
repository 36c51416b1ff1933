import { accessSync, constants, mkdirSync } from "node:fs";
import { link, mkdir, open, rename, rm, statfs, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { SettingError } from "../../../common/config/settings.js";
import { Refusal } from "../../../common/errors.js";
import { copyByStream } from "./stream-copy.js";
import type { ByteRange, FileStore } from "./store.js";

const PRIVATE_FOLDER = { recursive: true, mode: 0o700 };
/** Other nodes and programs fill the disk too, so a long upload looks at it again each time it has written this much. */
const RECHECK_BYTES = 4 << 20;
/** Ends the name of a file that is about to replace another. */
const DRAFT = ".new";

export class NoRoom extends Refusal {
  constructor() {
    super("FULL", "The server's disk has no room for this file (TIDINGS_DISK_RESERVE_BYTES). Try again later.");
  }
}

async function syncFolderOf(path: string): Promise<void> {
  const folder = await open(dirname(path));
  await folder.sync().finally(() => folder.close());
}

export class DiskStore implements FileStore {
  /** What the uploads under way have yet to write. */
  private promisedBytes = 0;

  constructor(
    private readonly folder: string,
    private readonly reserveBytes: number,
  ) {
    try {
      mkdirSync(folder, PRIVATE_FOLDER);
      accessSync(folder, constants.W_OK);
    } catch (error) {
      throw new SettingError(`TIDINGS_ATTACHMENTS_DIR: cannot write to ${folder}: ${(error as Error).message}`);
    }
  }

  async requireRoom(size: number): Promise<void> {
    // Taken first, so that bytes which are written meanwhile count twice rather than not at all.
    const wanted = this.promisedBytes + size;
    await mkdir(this.folder, PRIVATE_FOLDER);
    const { bavail, bsize } = await statfs(this.folder);
    if (bavail * bsize - wanted < this.reserveBytes) throw new NoRoom();
  }

  async write(id: string, size: number, bytes: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<void> {
    const path = this.pathOf(id);
    const upload = { unwritten: size };
    this.promisedBytes += size;
    try {
      await this.requireRoom(0);
      await mkdir(dirname(path), PRIVATE_FOLDER);
      await writeFile(path, this.counted(bytes, upload), { mode: 0o600, flush: true, signal });
    } catch (error) {
      throw (error as NodeJS.ErrnoException).code === "ENOSPC" ? new NoRoom() : error;
    } finally {
      this.promisedBytes -= upload.unwritten;
    }
  }

  async replace(id: string, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    const draft = this.pathOf(id) + DRAFT;
    try {
      // It fails if the draft exists, so that two nodes never write into one.
      await writeFile(draft, bytes, { flag: "wx", mode: 0o600, flush: true, signal });
      await rename(draft, this.pathOf(id));
    } catch (error) {
      await rm(draft, { force: true });
      throw (error as NodeJS.ErrnoException).code === "ENOSPC" ? new NoRoom() : error;
    }
    // Without this, a power cut could bring the old content back.
    await syncFolderOf(draft);
  }

  /** A hard link takes no time and no room. That is safe because no file is ever changed in place. */
  async copy(fromId: string, toId: string, size: number, signal: AbortSignal): Promise<boolean> {
    const path = this.pathOf(toId);
    await mkdir(dirname(path), PRIVATE_FOLDER);
    try {
      await link(this.pathOf(fromId), path);
    } catch {
      // Some file systems have no links, and each limits how many one file has.
      return copyByStream(this, fromId, toId, size, signal);
    }
    await syncFolderOf(path);
    return true;
  }

  async read(id: string, range?: ByteRange): Promise<Readable | undefined> {
    try {
      return (await open(this.pathOf(id))).createReadStream(range);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
      throw error;
    }
  }

  async remove(id: string): Promise<void> {
    await Promise.all([id, id + DRAFT].map((name) => rm(this.pathOf(name), { force: true })));
  }

  private async *counted(bytes: AsyncIterable<Uint8Array>, upload: { unwritten: number }) {
    let checkedAt = upload.unwritten;
    for await (const chunk of bytes) {
      yield chunk;
      upload.unwritten -= chunk.length;
      this.promisedBytes -= chunk.length;
      if (checkedAt - upload.unwritten < RECHECK_BYTES) continue;
      checkedAt = upload.unwritten;
      await this.requireRoom(0);
    }
  }

  /** Spread over 256 folders, so that none grows too large to list or back up. */
  private pathOf(id: string): string {
    return join(this.folder, id.slice(0, 2), id);
  }
}
