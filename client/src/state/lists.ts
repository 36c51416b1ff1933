import type { ListItem } from "../../../proto/gen/tidings/v1/sync.js";
import type { Context } from "../context.js";
import type { Saver } from "./saver.js";

/** The server's largest page. */
const PAGE_ITEMS = 1000;

/** This client's copy of the user's lists: friends, friend requests, blocks, groups, invitations and preferences. */
export class Lists {
  /** Tombstones stay, so that an older change which arrives late cannot bring an entry back. */
  readonly #items = new Map<string, Map<string, ListItem>>();
  /** How far each list was pulled. A live change does not move it, because an earlier one may be missing. */
  #cursors: Record<string, number> = {};

  constructor(
    private readonly context: Context,
    private readonly saver: Saver,
  ) {}

  get(list: string, id: string): ListItem | undefined {
    return this.#items.get(list)?.get(id);
  }

  entries(list: string): ListItem[] {
    return [...(this.#items.get(list)?.values() ?? [])].filter((item) => !item.removed);
  }

  /** Takes a change, and says whether it was new. */
  add(item: ListItem): boolean {
    if (item.seq <= (this.get(item.list, item.id)?.seq ?? -1)) return false;
    this.#put(item);
    this.#save(item);
    return true;
  }

  async *pull(list: string): AsyncGenerator<ListItem> {
    const { connection, inBackground } = this.context;
    const cursors = this.#cursors;
    for (let isCompleted = false; !isCompleted;) {
      const params = { list, afterSeq: cursors[list] ?? 0, limit: PAGE_ITEMS };
      const page = await inBackground((signal) => connection.call("pullList", params, { signal }));
      if (cursors !== this.#cursors) return;
      yield* page.items;
      cursors[list] = Math.max(params.afterSeq, page.maxSeq);
      this.saver.cache("lists", () => ({ ...this.#cursors }));
      isCompleted = page.isCompleted;
    }
  }

  restore(cache: Map<string, unknown>): void {
    this.#cursors = { ...(cache.get("lists") as Record<string, number> | undefined) };
    for (const [key, item] of cache) if (key.startsWith("item ")) this.#put(item as ListItem);
  }

  clear(): void {
    for (const items of this.#items.values()) for (const item of items.values()) this.#save(item);
    this.#items.clear();
    this.#cursors = {};
    this.saver.cache("lists", () => ({ ...this.#cursors }));
  }

  #put(item: ListItem): void {
    this.#items.set(item.list, (this.#items.get(item.list) ?? new Map<string, ListItem>()).set(item.id, item));
  }

  #save({ list, id }: ListItem): void {
    this.saver.cache(`item ${list} ${id}`, () => this.get(list, id));
  }
}
