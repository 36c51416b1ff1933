import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import { request as httpsRequest, type RequestOptions } from "node:https";
import type { Readable } from "node:stream";

export const POST_TIMEOUT_MS = 15_000;
/** Room for a moderation hook that answers with the largest message, escaped. */
const MAX_ANSWER_BYTES = 8 << 20;

export interface HttpAnswer {
  /** The status is 2xx. */
  ok: boolean;
  status: number;
  body: string;
  /** From the Retry-After header. */
  retryAfterMs?: number;
}

/** Cuts the description of an answer down to its status. Why there was no answer stays as it is. */
export const statusIn = (description: string) => /^\d{3}\b/.exec(description)?.[0] ?? description;

function retryAfterMsOf(header: string | undefined): number | undefined {
  if (!header) return undefined;
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

export async function readAnswer(status: number, headers: IncomingHttpHeaders, stream: Readable): Promise<HttpAnswer> {
  const parts: Buffer[] = [];
  let bytes = 0;
  for await (const part of stream as AsyncIterable<Buffer>) {
    bytes += part.length;
    if (bytes > MAX_ANSWER_BYTES) throw new Error(`the answer is over ${MAX_ANSWER_BYTES} bytes`);
    parts.push(part);
  }
  const body = Buffer.concat(parts).toString();
  return { ok: status >= 200 && status < 300, status, body, retryAfterMs: retryAfterMsOf(headers["retry-after"]) };
}

/**
 * One POST to an outside service, on a kept-alive connection. It resolves with any status and follows no redirect. It
 * rejects when there is no whole answer in time.
 */
export async function post(
  url: string,
  headers: Record<string, string | number>,
  body: Uint8Array | string,
  timeoutMs = POST_TIMEOUT_MS,
  trust?: Pick<RequestOptions, "ca" | "servername">,
): Promise<HttpAnswer> {
  const target = new URL(url);
  const request = (target.protocol === "https:" ? httpsRequest : httpRequest)(target, {
    method: "POST",
    headers,
    ...trust,
  });
  const timer = setTimeout(() => request.destroy(new Error(`no answer within ${timeoutMs} ms`)), timeoutMs);
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on("response", resolve).on("error", reject).end(body);
    });
    return await readAnswer(response.statusCode!, response.headers, response);
  } finally {
    clearTimeout(timer);
  }
}
