// Fills an upload with the bytes of a file that is already in the store.
import { Refusal } from "../../../common/errors.js";
import type { Attachment } from "../../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../../auth/caller.js";
import type { Deps } from "./deps.js";
import { thumbnailIdOf, type FileStore } from "./store.js";
import { discardUnsent, storedPicture } from "./upload-rows.js";
import { fill } from "./upload.js";

const BYTES_PER_UNIT = 1 << 20;

export type FileCopier = (original: Attachment, uploadId: string, caller: Caller) => Promise<void>;

export const fileCopier =
  (deps: Deps, requireStore: () => FileStore): FileCopier =>
  async (original, id, caller) => {
    const { attachmentId, size, width, height, placeholder, thumbnailSize } = original;
    const store = requireStore();
    caller.extraCost += size / BYTES_PER_UNIT;

    async function copy(fromId: string, toId: string, bytes: number): Promise<void> {
      const signal = AbortSignal.timeout(caller.app.uploadLifeMs);
      // The original's files are gone if it has been recalled since it was read.
      if (!(await store.copy(fromId, toId, bytes, signal))) throw new Refusal("MESSAGE_NOT_FOUND");
    }

    try {
      await fill(deps, store, id, async () => {
        await copy(attachmentId, id, size);
        if (thumbnailSize) await copy(thumbnailIdOf(attachmentId), thumbnailIdOf(id), thumbnailSize);
        return { picture: storedPicture({ width, height, placeholder, thumbnailSize }) };
      });
    } catch (error) {
      await discardUnsent(deps.database.writes, id);
      throw error;
    }
  };
