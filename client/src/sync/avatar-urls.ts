import type { Download } from "../../../proto/gen/tidings/v1/attachments.js";
import type { Context } from "../connection/context.js";
import { LookupCache } from "./lookup-cache.js";

const UPLOADED = /^tidings:[0-9a-f]{32}$/;
const MAX_URLS = 1000;
/** The most that one `getAvatarUrls` may name. */
const URLS_PER_CALL = 100;
/** A URL is renewed this long before it expires. The server's last for at least a day. */
const RENEW_BEFORE_MS = 60 * 60_000;

/** Signed URLs for the uploaded avatars that the application shows. */
export class AvatarUrls {
  readonly #cache: LookupCache<string, Download>;

  constructor(private readonly context: Context) {
    const fetch = (avatars: string[], signal: AbortSignal) => this.#fetch(avatars, signal);
    this.#cache = new LookupCache(context, { capacity: MAX_URLS, batchSize: URLS_PER_CALL, fetch });
  }

  get(avatar: string): string | undefined {
    if (!UPLOADED.test(avatar)) return avatar;
    const known = this.#cache.peek(avatar);
    if (known && known.expiresAt - RENEW_BEFORE_MS < (this.context.clock.now() ?? 0))
      this.#cache.refetch(avatar, { url: known.url, expiresAt: Infinity });
    return this.#cache.get(avatar)?.url;
  }

  async #fetch(avatars: string[], signal: AbortSignal): Promise<void> {
    const { items } = await this.context.connection.call("getAvatarUrls", { avatars }, { signal });
    avatars.forEach((avatar, index) => this.#cache.set(avatar, items[index]!));
    this.context.emitter.changed();
  }
}
