import { Agent, get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import { Page } from "../../../proto/gen/tidings/v1/messages.js";
import { ServerFrame } from "../../../proto/gen/tidings/v1/socket.js";
import type { Reader } from "./crowd.js";

/** As in the SDK. */
const SPREAD_MS = 400;
/** A gzip stream ends with the checksum and the length of its content. */
const TRAILER_BYTES = 8;

/** What a lobby's fetchers share. */
export class Fetching {
  requests = 0;
  readonly agent = new Agent({ keepAlive: true, maxFreeSockets: Infinity });
  /** How far each page reaches, by its trailer, so that the driver need not decode it for every client. */
  readonly reaches = new Map<string, number>();

  constructor(
    readonly url: string,
    readonly fail: (problem: string) => void,
  ) {}
}

/** Follows a lobby in both gears. With `check`, it decodes every page and hands over each event once. */
export class Fetcher {
  private head = 0;
  private isFetching = false;

  constructor(
    private readonly fetching: Fetching,
    private readonly token: string,
    public seq: number,
    private readonly check?: (event: Event) => void,
  ) {}

  readonly read: Reader = (bytes, start, end) => {
    for (const { event, lobbySignal } of ServerFrame.decode(bytes.subarray(start, end)).packets) {
      if (event) this.take(event);
      this.head = Math.max(this.head, event?.seq ?? lobbySignal?.maxSeq ?? 0);
    }
    if (this.seq < this.head && !this.isFetching)
      this.catchUp().catch((error: unknown) => this.fetching.fail(`could not fetch: ${String(error)}`));
  };

  private take(event: Event): void {
    if (event.seq !== this.seq + 1) return;
    this.seq++;
    this.check?.(event);
  }

  private async catchUp(): Promise<void> {
    const { reaches } = this.fetching;
    this.isFetching = true;
    await sleep(Math.random() * SPREAD_MS);
    while (this.seq < this.head) {
      const parts = await this.fetch();
      const trailer = Buffer.concat(parts.slice(-2).map((part) => part.subarray(-TRAILER_BYTES)))
        .subarray(-TRAILER_BYTES)
        .toString("hex");
      if (this.check ?? !reaches.has(trailer)) {
        const { items, maxSeq } = Page.decode(gunzipSync(Buffer.concat(parts)));
        for (const event of items) this.take(event);
        if (this.seq < maxSeq) throw new Error(`a page left a hole after ${this.seq}`);
        reaches.set(trailer, maxSeq);
      }
      this.seq = Math.max(this.seq, reaches.get(trailer)!);
    }
    this.isFetching = false;
  }

  private fetch(): Promise<Buffer[]> {
    const { url, agent } = this.fetching;
    const headers = {
      authorization: `Bearer ${this.token}`,
      accept: "application/x-protobuf",
      "accept-encoding": "gzip",
    };
    this.fetching.requests++;
    return new Promise((resolve, reject) => {
      get(`${url}?afterSeq=${this.seq}`, { agent, headers }, (response) => {
        const parts: Buffer[] = [];
        response.on("data", (part: Buffer) => parts.push(part)).on("error", reject);
        response.on("end", () => (response.statusCode === 200 ? resolve(parts) : reject(new Error(parts.join("")))));
      }).on("error", reject);
    });
  }
}
