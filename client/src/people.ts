import type { Friend, FriendRequest, Profile } from "../../proto/gen/tidings/v1/people.js";
import type { Presence } from "../../proto/gen/tidings/v1/presence.js";
import { isId } from "./base/ids.js";
import { encodeParams } from "./connection/methods.js";
import type { Core } from "./core.js";
import type { CallOptions } from "./base/task-scope.js";

/** Other users: their profiles and presence, friends and blocks. The lists are kept up to date. */
export class People {
  readonly #core: Core;
  readonly #friends: () => (Friend & { userId: string })[];
  readonly #friendRequests: () => (FriendRequest & { userId: string })[];
  readonly #blocked: () => string[];

  constructor(core: Core) {
    this.#core = core;
    const { lists } = core.sync;
    this.#friends = lists.view("friends", ({ id, friend }) => ({ userId: id, ...friend! }));
    this.#friendRequests = lists.view("friendRequests", ({ id, friendRequest }) => ({ userId: id, ...friendRequest! }));
    this.#blocked = lists.view("blocks", ({ id }) => id);
  }

  get friends(): (Friend & { userId: string })[] {
    return this.#friends();
  }

  /** The open requests, to this user and from them. */
  get friendRequests(): (FriendRequest & { userId: string })[] {
    return this.#friendRequests();
  }

  /** The ids of the users whom this user has blocked. */
  get blocked(): string[] {
    return this.#blocked();
  }

  /**
   * A user's name, avatar and data, kept current. It is undefined until it has been fetched, together with the others that
   * were asked for. Call it while drawing, and again after each `change`.
   */
  profileOf(userId: string): Profile | undefined {
    // One id that the server refuses would fail the call for all the others.
    return isId(userId) ? this.#core.profiles.get(userId) : undefined;
  }

  /** A watched user's presence, as last heard. Undefined means unknown, not offline. */
  presenceOf(userId: string): Presence | undefined {
    return this.#core.presence.byUser.get(userId);
  }

  /** Follows these users' presence, in place of those watched before, across reconnects. */
  watch(userIds: string[], options?: CallOptions): Promise<Presence[]> {
    return this.#core.presence.watch([...userIds], options);
  }

  /**
   * Follows these users' presence, besides those that other parts of the application follow, until the function that it
   * returns is called. Past 1,000 users in all, the oldest subscriptions wait.
   */
  subscribe(userIds: readonly string[]): () => void {
    encodeParams("watchPresence", { userIds: userIds as string[] });
    // The system has the empty id, and no presence.
    return this.#core.presence.subscribe(userIds.filter(Boolean));
  }

  /** Asks once who is online. */
  async getPresence(userIds: string[], options?: CallOptions): Promise<Presence[]> {
    return (await this.#core.connection.call("getPresence", { userIds }, options)).items;
  }

  async getProfiles(userIds: string[], options?: CallOptions): Promise<Profile[]> {
    return (await this.#core.connection.call("getProfiles", { userIds }, options)).items;
  }

  async requestFriend(userId: string, text = "", options?: CallOptions): Promise<void> {
    await this.#core.connection.call("requestFriend", { userId, text }, options);
  }

  async acceptFriend(userId: string, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("acceptFriend", { userId }, options);
  }

  /** Declines their request, or withdraws this user's own. */
  async declineFriend(userId: string, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("declineFriend", { userId }, options);
  }

  async removeFriend(userId: string, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("removeFriend", { userId }, options);
  }

  /** Sets a private note on a friend. */
  async setRemark(userId: string, remark: string, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("setRemark", { userId, remark }, options);
  }

  async block(userId: string, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("block", { userId }, options);
  }

  async unblock(userId: string, options?: CallOptions): Promise<void> {
    await this.#core.connection.call("unblock", { userId }, options);
  }
}
