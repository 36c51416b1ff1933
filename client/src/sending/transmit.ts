import { asTidingsError, failure, limitWaitMs, TidingsError } from "../base/error.js";
import type { Context } from "../connection/context.js";
import { markedThreadOf } from "../model/change.js";
import type { Hold } from "../model/message.js";
import type { SyncEngine } from "../sync/sync-engine.js";
import type { Answer } from "./entry.js";
import type { Unsent } from "./unsent.js";
import { upload } from "./upload.js";

/** An upload that fails so often while the socket works will not succeed by trying again. */
const MAX_UPLOAD_FAILURES = 4;
/** A file keeps its place if it uploads within this time. After that, the texts behind it go first. */
const SLOW_UPLOAD_MS = 1000;

export interface TransmitListener {
  progress(share: number): void;
  slowUpload(isSlow: boolean): void;
  held(hold: Hold): void;
}

export const databaseRestored = () =>
  failure("NOT_FOUND", "The server's database was restored, so the message to change may be another one now.");

/** Sends one record, again after each retryable failure, until the server accepts it or refuses it for good. */
export async function transmit(
  context: Context,
  sync: SyncEngine,
  unsent: Unsent,
  signal: AbortSignal,
  listener: TransmitListener,
): Promise<Answer> {
  const { connection, tasks } = context;
  const { params, upload: file, change, epoch } = unsent;

  function retry<T>(attempt: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const reportHold = (thrown: unknown) => {
      const error = asTidingsError(thrown);
      const waitMs = limitWaitMs(error);
      if (waitMs > 0) listener.held({ reason: error.reason, until: Date.now() + waitMs });
      throw error;
    };
    return connection.retryForever((signal) => attempt(signal).catch(reportHold), signal);
  }

  async function uploadFile(file: NonNullable<Unsent["upload"]>): Promise<string> {
    let failures = 0;
    const limitRetries = (thrown: unknown) => {
      const { reason, message } = asTidingsError(thrown);
      if (reason !== "TRANSFER_FAILED" || !connection.isOnline || ++failures < MAX_UPLOAD_FAILURES) throw thrown;
      throw new TidingsError({ status: "ABORTED", reason, message });
    };
    const target = { conversationId: params.conversationId, ...file };
    const cancelTimer = tasks.after(SLOW_UPLOAD_MS, () => listener.slowUpload(true));
    const attachmentId = await retry((signal) =>
      upload(context, target, signal, (share) => listener.progress(share)).catch(limitRetries),
    ).finally(cancelTimer);
    listener.slowUpload(false);
    return attachmentId;
  }

  if (!change) {
    const attachmentId = file && !params.attachmentId ? await uploadFile(file) : params.attachmentId;
    return retry((signal) => connection.callOnce("send", { ...params, attachmentId }, signal));
  }
  return retry(async (signal) => {
    if (epoch && epoch !== sync.epoch) throw databaseRestored();
    const cache = sync.conversations.find(params.conversationId);
    const threadSeq = markedThreadOf(change);
    const { readSeq = 0 } = (threadSeq ? cache?.threads.find(threadSeq)?.follow : cache?.info) ?? {};
    if (change.method === "markRead" && change.params.seq <= readSeq) return {};
    return connection.callOnce(change.method, change.params, signal);
  });
}
