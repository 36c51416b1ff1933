import { Readable } from "node:stream";
import { AwsV4Signer } from "aws4fetch";
import type { CredentialSource } from "./s3-credentials.js";
import type { ByteRange, FileStore } from "./store.js";
import { copyByStream } from "./stream-copy.js";

/** The limit for a response's headers. The body takes as long as its reader does. */
const ANSWER_TIMEOUT_MS = 30_000;

const ADVICE: Record<string, string> = {
  NoSuchBucket: "the bucket in TIDINGS_S3_URL does not exist",
  ExpiredToken: "the session token has run out",
};

/** A 404 alone does not say that a file is gone: a missing bucket, or a wrong address, gives one too. */
async function throwUnlessFileIsGone(response: Response): Promise<void> {
  const code = await codeIn(response);
  if (code !== "NoSuchKey") throw failure(response, code);
}

const codeIn = async (response: Response) => /<Code>(\w+)</.exec(await response.text())?.[1] ?? "";

const failure = ({ status }: Response, code: string) =>
  new Error(`the S3 store answered ${status} ${code}${Object.hasOwn(ADVICE, code) ? `: ${ADVICE[code]!}` : ""}`);

export class S3Store implements FileStore {
  constructor(
    private readonly bucketUrl: string,
    private readonly region: string,
    private readonly credentials: CredentialSource,
  ) {}

  requireRoom(): Promise<void> {
    return Promise.resolve();
  }

  /** S3 shows an object only once its PUT is complete. */
  replace(id: string, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    return this.write(id, bytes.length, Readable.from([bytes]), signal);
  }

  async write(id: string, size: number, body: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<void> {
    const headers = { "content-length": String(size), "content-type": "application/octet-stream" };
    const response = await this.request("PUT", id, headers, { body, duplex: "half", signal });
    if (!response.ok) throw failure(response, await codeIn(response));
    await response.arrayBuffer();
  }

  /** S3's own copy needs the bucket's name, which its URL does not always show. */
  copy(fromId: string, toId: string, size: number, signal: AbortSignal): Promise<boolean> {
    return copyByStream(this, fromId, toId, size, signal);
  }

  async read(id: string, range?: ByteRange): Promise<Readable | undefined> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), ANSWER_TIMEOUT_MS);
    const headers: Record<string, string> = range ? { range: `bytes=${range.start}-${range.end}` } : {};
    const response = await this.request("GET", id, headers, { signal: late.signal }).finally(() => clearTimeout(timer));
    if (response.ok) return Readable.fromWeb(response.body!);
    await throwUnlessFileIsGone(response);
    return undefined;
  }

  async remove(id: string): Promise<void> {
    const response = await this.request("DELETE", id, {}, { signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
    if (response.ok) await response.arrayBuffer();
    else await throwUnlessFileIsGone(response);
  }

  private async request(method: string, id: string, headers: Record<string, string>, more: RequestInit) {
    const url = `${this.bucketUrl.replace(/\/+$/, "")}/${id}`;
    const signer = new AwsV4Signer({
      ...(await this.credentials()),
      service: "s3",
      region: this.region,
      method,
      url,
      headers,
    });
    // To be ready for a redirect, fetch would keep a copy of the whole body.
    return fetch(url, { ...more, method, headers: (await signer.sign()).headers, redirect: "error", window: null });
  }
}
