import { abortable, onAbort } from "../base/abort.js";
import { failure, isRetryable, type TidingsError } from "../base/error.js";
import { hostOf } from "../base/text.js";
import type { Context } from "../connection/context.js";
import { type Fetch, type HttpFailure, readFailure, refusalOf } from "../connection/http.js";

/** An upload that has made no progress for this long is on a dead connection. */
const STALL_MS = 30_000;

/** A file on a phone, as React Native's pickers describe it. React Native's XMLHttpRequest reads it from `uri`. */
export interface NativeFile {
  uri: string;
  size: number;
  type: string;
}

export type UploadFile = (Blob | NativeFile) & { name?: string };

interface Transfer {
  url: string;
  file: UploadFile;
  signal: AbortSignal;
  onBytes: (sent: number) => void;
}

export function checkFile(file: UploadFile | undefined): void {
  const { size, type, slice, uri } = (file ?? {}) as Partial<Blob & { uri: string }>;
  if (typeof size === "number" && typeof type === "string" && (slice ?? uri)) return;
  throw failure("INVALID_FIELD", "file must be a File or a Blob, or in React Native { uri, size, type }.");
}

const contentTypeOf = (file: UploadFile) => file.type || "application/octet-stream";
const failureOf = (response: Response) => (response.ok ? undefined : readFailure(response));

/** In browsers and React Native, only XMLHttpRequest reports an upload's progress. */
function putByXhr({ url, file, signal, onBytes }: Transfer): Promise<HttpFailure | undefined> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("PUT", url);
    // React Native on Android refuses a body that has no content type.
    request.setRequestHeader("content-type", contentTypeOf(file));
    request.upload.onprogress = ({ loaded }) => onBytes(loaded);
    request.onload = () => {
      const { status, responseText: body } = request;
      resolve(status < 300 ? undefined : { status, body, retryAfter: request.getResponseHeader("retry-after") });
    };
    request.onerror = request.onabort = () => reject(new Error("network error"));
    request.send(file as Blob);
    onAbort(signal, () => request.abort());
  });
}

/** Node has no XMLHttpRequest, but its `fetch` takes a stream, whose bytes can be counted. */
async function putByStream({ url, file, signal, onBytes }: Transfer): Promise<HttpFailure | undefined> {
  let sent = 0;
  const counter = new globalThis.TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      controller.enqueue(chunk);
      sent += chunk.length;
      onBytes(sent);
    },
  });
  const headers = { "content-length": String(file.size), "content-type": contentTypeOf(file) };
  const request = {
    method: "PUT",
    body: (file as Blob).stream().pipeThrough(counter),
    duplex: "half",
    headers,
    signal,
  };
  return failureOf(await fetch(url, request));
}

async function putByFetch(fetch: Fetch, { url, file, signal }: Transfer): Promise<HttpFailure | undefined> {
  const headers = { "content-type": contentTypeOf(file) };
  return failureOf(await fetch(url, { method: "PUT", body: file as Blob, headers, signal }));
}

/** Sends the bytes, and gives up when they stop moving. A custom `fetch` reports no progress, so it must watch itself. */
async function put({ tasks, customFetch }: Context, transfer: Transfer): Promise<HttpFailure | undefined> {
  if (customFetch) return abortable(putByFetch(customFetch, transfer), transfer.signal);
  const controller = new AbortController();
  const stop = () => controller.abort();
  let cancelStall = tasks.after(STALL_MS, stop);
  const onBytes = (sent: number) => {
    cancelStall();
    cancelStall = tasks.after(STALL_MS, stop);
    transfer.onBytes(sent);
  };
  const stopListening = onAbort(transfer.signal, stop);
  const putWithProgress = "XMLHttpRequest" in globalThis ? putByXhr : putByStream;
  try {
    return await putWithProgress({ ...transfer, signal: controller.signal, onBytes });
  } finally {
    cancelStall();
    stopListening();
  }
}

/** Makes one attempt to send the bytes. A refusal that `isTelling` is thrown as it is, and any other as `TRANSFER_FAILED`. */
export async function putFile(
  context: Context,
  transfer: Transfer,
  isTelling: (refusal: TidingsError) => boolean,
): Promise<void> {
  // The signed URL is a credential, so errors name only its host.
  const transferFailed = (why: string) =>
    failure("TRANSFER_FAILED", `The upload to ${hostOf(transfer.url)!} failed: ${why}.`);
  const failed = await put(context, transfer).catch(() => {
    throw transferFailed("no connection");
  });
  if (!failed) return;
  const refusal = refusalOf(failed);
  throw refusal && isTelling(refusal) ? refusal : transferFailed(`HTTP ${failed.status}`);
}

/** Makes one attempt to upload a file for a conversation, and returns its `attachmentId`. */
export async function upload(
  context: Context,
  { conversationId, name, file }: { conversationId: string; name: string; file: UploadFile },
  signal: AbortSignal,
  onProgress: (share: number) => void,
): Promise<string> {
  const params = { conversationId, name, size: file.size, contentType: contentTypeOf(file) };
  const { attachmentId, url } = await context.connection.callOnce("createUpload", params, signal);
  await putFile(context, { url, file, signal, onBytes: (sent) => onProgress(sent / file.size) }, isRetryable);
  return attachmentId;
}
