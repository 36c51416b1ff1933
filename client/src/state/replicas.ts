import { Replica, type ReplicaOwner, type SavedReplica } from "../conversation/replica.js";
import type { Context } from "../context.js";
import type { Saver } from "./saver.js";

/** This client's copies of all the conversations that it has heard of. */
export class Replicas {
  readonly #byId = new Map<string, Replica>();
  readonly #owner: ReplicaOwner;

  constructor(
    private readonly context: Context,
    saver: Saver,
    owner: ReplicaOwner,
  ) {
    const changed = (id: string) => {
      saver.cache(`conversation ${id}`, () => this.find(id)?.save());
      owner.changed(id);
    };
    this.#owner = { ...owner, changed };
  }

  all(): Replica[] {
    return [...this.#byId.values()];
  }

  find(id: string): Replica | undefined {
    return this.#byId.get(id);
  }

  get(id: string): Replica {
    const replica = this.find(id) ?? new Replica(id, this.context, this.#owner);
    this.#byId.set(id, replica);
    return replica;
  }

  drop(id: string): void {
    this.find(id)?.log.stop();
    this.#byId.delete(id);
    this.#owner.changed(id);
  }

  restore(cache: Map<string, unknown>): void {
    for (const [key, value] of cache) {
      const saved = value as SavedReplica;
      if (key.startsWith("conversation ")) this.get(saved.info.conversationId).restore(saved);
    }
  }
}
