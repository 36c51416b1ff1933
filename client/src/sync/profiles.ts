import type { Profile, VersionedProfile } from "../../../proto/gen/tidings/v1/people.js";
import { keepIfEqual } from "../base/equality.js";
import type { Context } from "../connection/context.js";
import { LookupCache } from "./lookup-cache.js";

const MAX_PROFILES = 1000;
/** The most users that one `watchProfiles` may add, and the most that it may remove. */
const USERS_PER_CALL = 100;

/** The profiles that the application has asked for. The server sends their changes for as long as a connection lasts. */
export class Profiles {
  readonly #cache: LookupCache<string, VersionedProfile>;
  /** The users who were evicted, and whom the server still watches. */
  readonly #evicted = new Set<string>();

  constructor(private readonly context: Context) {
    this.#cache = new LookupCache(context, {
      capacity: MAX_PROFILES,
      batchSize: USERS_PER_CALL,
      fetch: (userIds, signal) => this.#fetch(userIds, signal),
      evicted: (userId) => this.#evicted.add(userId),
    });
    // The server withholds changes across a block, and that includes an erasure.
    context.emitter.on("list", ({ list, id }) => list === "blocks" && this.refetch(id));
    context.emitter.on("event", ({ erased }) => erased && this.refetch(erased.userId));
  }

  get(userId: string): Profile | undefined {
    return this.#cache.get(userId)?.profile;
  }

  /** Applies a profile, unless a later one is already known. */
  receive({ profile, version }: VersionedProfile): void {
    const known = this.#cache.peek(profile!.userId);
    if (known && version < known.version) return;
    // Decoded bytes are a view of the whole frame, so they are copied to let the frame be freed.
    const own = { ...profile!, data: profile!.data.slice(), backendData: profile!.backendData?.slice() };
    const kept = keepIfEqual(known?.profile, own);
    this.#cache.set(own.userId, { profile: kept, version });
    if (kept !== known?.profile) this.context.emitter.changed();
  }

  /** The known profile shows until the answer comes, which replaces it even if a restored database has an older one. */
  refetch(userId: string): void {
    const known = this.#cache.peek(userId);
    this.#cache.refetch(userId, known && { ...known, version: 0 });
    this.context.emitter.changed();
  }

  /** A new connection watches nobody, and a resync ends the watches too. */
  rewatch(): void {
    this.#evicted.clear();
    for (const userId of this.#cache.keys) this.refetch(userId);
  }

  async #fetch(userIds: string[], signal: AbortSignal): Promise<void> {
    for (const userId of userIds) this.#evicted.delete(userId);
    const unwatchIds = [...this.#evicted].slice(0, USERS_PER_CALL);
    const { items } = await this.context.connection.call("watchProfiles", { userIds, unwatchIds }, { signal });
    for (const userId of unwatchIds) this.#evicted.delete(userId);
    for (const item of items) this.receive(item);
    for (const userId of userIds.slice(items.length)) this.refetch(userId);
  }
}
