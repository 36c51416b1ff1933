import { setTimeout as sleep } from "node:timers/promises";
import { decode } from "../../../common/codec/protobuf.js";
import type { WordList } from "../../../proto/gen/tidings/v1/console.js";
import { SetWordFilterRequest } from "../../../proto/gen/tidings/v1/moderation.js";
import type { Job } from "../../api/feature.js";
import type { App } from "../../auth/apps.js";
import { DatabaseDown, OUTAGE_ATTEMPTS, OUTAGE_PAUSE_MS } from "../../database/database.js";
import type { Deps } from "./deps.js";
import { actionOf, fileListOf, type FileList } from "./file-list.js";
import { WordFilter, type Action } from "./word-filter.js";

/** A node trusts what it has read of the stored lists for this long, and `setWordFilter` answers only after as long. */
export const LEASE_MS = 1000;
const RENEW_PAUSE_MS = 250;
const FILE_PAUSE_MS = 500;

interface StoredList {
  version: number;
  filter: WordFilter;
}

interface WaitingCall {
  cameAt: number;
  start(): void;
  reject(error: unknown): void;
}

/** Each app's word filter: the list that its backend has set, or else the one in its file. */
export class WordFilters {
  private readonly files = new Map<App, FileList>();
  private stored = new Map<App, StoredList>();
  /** When the query that gave `stored` began. */
  private readAt = -Infinity;
  private readonly waiting: WaitingCall[] = [];

  constructor(private readonly deps: Deps) {
    for (const app of deps.apps.all) {
      const list = fileListOf(deps.settings, app, deps.log);
      if (list) this.files.set(app, list);
    }
  }

  get jobs(): Job[] {
    const follow = () => Promise.all([...this.files.values()].map((list) => list.follow()));
    return [
      { name: "read the word lists", pauseMs: RENEW_PAUSE_MS, run: () => this.renew() },
      ...(this.files.size > 0 ? [{ name: "follow the word lists' files", pauseMs: FILE_PAUSE_MS, run: follow }] : []),
    ];
  }

  of(app: App): WordFilter | undefined {
    return (this.stored.get(app) ?? this.files.get(app))?.filter;
  }

  /** The entries of the list that is in force. */
  async listOf(app: App): Promise<WordList> {
    const { database, settings } = this.deps;
    const action = actionOf(settings, app);
    const row = await database.reads
      .selectFrom("word_filters")
      .select("payload")
      .where("app", "=", app.name)
      .executeTakeFirst();
    if (row) {
      const stored = decode(SetWordFilterRequest, row.payload);
      return { ...stored, action: stored.action || action, source: "api" };
    }
    const file = this.files.get(app);
    return file ? { ...file.entries, action, source: "file" } : { words: [], allowed: [], action, source: "none" };
  }

  /** No list that was acknowledged can be missing, and no earlier call is waiting. That is the usual case. */
  get isCurrent(): boolean {
    return performance.now() - this.readAt < LEASE_MS && this.waiting.length === 0;
  }

  /** Starts calls in their order, once the lists have been read again. */
  whenCurrent<Result>(start: () => Result | Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ cameAt: performance.now(), start: () => resolve(start()), reject });
      if (this.waiting.length === 1) void this.serveWaiting();
    });
  }

  async renew(): Promise<void> {
    const startedAt = performance.now();
    const stored = await this.readStored();
    if (startedAt < this.readAt) return;
    this.stored = stored;
    this.readAt = startedAt;
    const firstLate = this.waiting.findIndex(({ cameAt }) => cameAt - startedAt >= LEASE_MS);
    for (const call of this.waiting.splice(0, firstLate < 0 ? Infinity : firstLate)) {
      try {
        call.start();
      } catch (refusal) {
        call.reject(refusal);
      }
    }
  }

  private async serveWaiting(): Promise<void> {
    let failures = 0;
    while (this.waiting.length > 0) {
      try {
        await this.renew();
      } catch (error) {
        failures++;
        if (error instanceof DatabaseDown && failures < OUTAGE_ATTEMPTS) await sleep(OUTAGE_PAUSE_MS);
        else for (const call of this.waiting.splice(0)) call.reject(error);
      }
    }
  }

  private async readStored(): Promise<Map<App, StoredList>> {
    const { apps, database, settings } = this.deps;
    // The writes' pool, because sends depend on this, and reads must not hold them up.
    const table = database.writes.selectFrom("word_filters");
    const lists = new Map<App, StoredList>();
    for (const { app: name, version } of await table.select(["app", "version"]).execute()) {
      const app = apps.named(name);
      if (!app) continue;
      const known = this.stored.get(app);
      if (known?.version === version) {
        lists.set(app, known);
        continue;
      }
      const row = await table.selectAll().where("app", "=", name).executeTakeFirst();
      if (!row) continue;
      const { words, allowed, action } = decode(SetWordFilterRequest, row.payload);
      const filter = new WordFilter(words, (action || actionOf(settings, app)) as Action, allowed);
      lists.set(app, { version: row.version, filter });
    }
    return lists;
  }
}
