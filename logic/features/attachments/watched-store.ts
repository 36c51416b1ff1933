import { Dependencies, probeOf } from "../../../common/dependencies.js";
import type { Deps } from "./deps.js";
import { NoRoom } from "./disk-store.js";
import type { FileStore } from "./store.js";

const LOG_PAUSE_MS = 60_000;

/** Wraps a store, so that `tidings status` shows its failures, and the log a full disk. */
export function watchedStore(store: FileStore, { metrics, settings, log }: Deps): FileStore {
  const dependencies = Dependencies.of(metrics);
  const reading = dependencies.named("attachment store", probeOf(settings.s3Url));
  // Uploads are tracked separately, because a full disk still reads and removes.
  const writing = dependencies.named("attachment store, for uploads");
  let loggedAt = -Infinity;
  const writingFailed = (error: unknown) => {
    writing.failed(error);
    if (!(error instanceof NoRoom) || performance.now() - loggedAt < LOG_PAUSE_MS) return;
    loggedAt = performance.now();
    log.warn({ reserveBytes: settings.diskReserveBytes }, "the disk is too full for uploads");
  };
  return {
    requireRoom: (size) =>
      store.requireRoom(size).catch((error: unknown) => {
        writingFailed(error);
        // Any other fault of the store is reported to the upload itself.
        if (error instanceof NoRoom) throw error;
      }),
    read: (id, range) => reading.watch(store.read(id, range)),
    replace: (id, bytes, signal) => writing.watch(store.replace(id, bytes, signal)),
    copy: (...args) => writing.watch(store.copy(...args)),
    remove: (id) => reading.watch(store.remove(id)),

    async write(id, size, bytes, signal) {
      // A body that fails is the client's fault, and says nothing about the store.
      const sender = { hasFailed: false };
      async function* passed() {
        try {
          for await (const chunk of bytes) yield chunk;
        } catch (error) {
          sender.hasFailed = true;
          throw error;
        }
      }
      try {
        await store.write(id, size, passed(), signal);
        writing.worked();
      } catch (error) {
        if (!sender.hasFailed && !signal.aborted) writingFailed(error);
        throw error;
      }
    },
  };
}
