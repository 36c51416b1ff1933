import { Readable } from "node:stream";
import { AwsV4Signer } from "aws4fetch";
import type { ByteRange, FileStore } from "./store.js";

/** For the start of an answer. The body then takes as long as its reader does. */
const ANSWER_TIMEOUT_MS = 30_000;
const NOT_FOUND = 404;

interface Key {
  region: string;
  accessKeyId: string;
  secretAccessKey: string;
}

async function failure(response: Response): Promise<Error> {
  const code = /<Code>(\w+)</.exec(await response.text())?.[1] ?? "";
  return new Error(`the S3 store answered ${response.status} ${code}`);
}

export class S3Store implements FileStore {
  private readonly signingKeys = new Map<string, ArrayBuffer>();

  constructor(
    private readonly bucketUrl: string,
    private readonly key: Key,
  ) {}

  async write(id: string, size: number, body: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<void> {
    const headers = { "content-length": String(size), "content-type": "application/octet-stream" };
    const response = await this.request("PUT", id, headers, { body, duplex: "half", signal });
    if (!response.ok) throw await failure(response);
    await response.arrayBuffer();
  }

  async read(id: string, range?: ByteRange): Promise<Readable | undefined> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), ANSWER_TIMEOUT_MS);
    const headers: Record<string, string> = range ? { range: `bytes=${range.start}-${range.end}` } : {};
    const response = await this.request("GET", id, headers, { signal: late.signal }).finally(() => clearTimeout(timer));
    if (response.ok) return Readable.fromWeb(response.body!);
    const error = await failure(response);
    if (response.status === NOT_FOUND) return undefined;
    throw error;
  }

  async remove(id: string): Promise<void> {
    const response = await this.request("DELETE", id, {}, { signal: AbortSignal.timeout(ANSWER_TIMEOUT_MS) });
    if (!response.ok && response.status !== NOT_FOUND) throw await failure(response);
    await response.arrayBuffer();
  }

  private async request(method: string, id: string, headers: Record<string, string>, more: RequestInit) {
    const url = `${this.bucketUrl.replace(/\/+$/, "")}/${id}`;
    const signer = new AwsV4Signer({ ...this.key, service: "s3", cache: this.signingKeys, method, url, headers });
    // To be ready for a redirect, fetch would keep a copy of the whole body.
    return fetch(url, { ...more, method, headers: (await signer.sign()).headers, redirect: "error", window: null });
  }
}
