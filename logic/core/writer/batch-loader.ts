import { LRUCache } from "lru-cache";
import { isFromTheFuture } from "../../../common/clock.js";
import type { Qualified } from "../../../common/ids.js";
import type { Revocations } from "../../auth/revocations.js";
import { selectInChunks, tuplesIn } from "../../database/bulk.js";
import type { Database } from "../../database/database.js";
import { POLICIES } from "../model/kinds.js";
import { borrowsPairRules, DEFAULT_SETTINGS, type ConversationState } from "../model/state.js";
import { Clears } from "../store/clears.js";
import { loadMemberRows, loadOwnStates, membershipOf } from "../store/conversations.js";
import { eventOf, EventsBySeq } from "../store/events.js";
import { chargeForScan } from "../store/scan-cost.js";
import type { ContentHook } from "./content-change.js";
import { ConversationKeys } from "./conversation-keys.js";
import type { MessageIds } from "./message-ids.js";
import { PairCache } from "./pair-versions.js";
import { PendingCommit, type ConversationBatch } from "./pending-commit.js";

/** Rough sizes in memory. */
const STATE_BYTES = 600;
const SETTINGS_BYTES = 2000;
const MEMBER_BYTES = 200;
/** Past this a cached state drops its members. Those who write again are loaded again. */
const MAX_CACHED_MEMBERS = 10_000;

const sizeOf = ({ members, settings }: ConversationState) =>
  STATE_BYTES +
  (settings === DEFAULT_SETTINGS ? 0 : SETTINGS_BYTES + settings.data.length) +
  (members?.size ?? 0) * MEMBER_BYTES;

/**
 * Loads what a batch's commands need and is not cached, in a few queries, and runs their decisions. A stale cache does
 * no harm: a commit fails unless each conversation's head is still the one that its decisions saw.
 */
export class BatchLoader {
  private readonly cache: LRUCache<Qualified, ConversationState>;
  private readonly keys: ConversationKeys;
  private readonly pairs = new PairCache();

  constructor(
    private readonly database: Database,
    private readonly messageIds: MessageIds,
    private readonly revocations: Revocations,
    private readonly contentHooks: readonly ContentHook[],
    cacheBytes: number,
  ) {
    this.cache = new LRUCache({ maxSize: cacheBytes, sizeCalculation: sizeOf });
    this.keys = new ConversationKeys(database);
    database.onConnectionLost(() => {
      this.cache.clear();
      this.pairs.clear();
    });
  }

  /** With `verify`, it trusts no cache and looks every `clientId` up. */
  async decide(groups: ConversationBatch[], verify: boolean): Promise<PendingCommit[]> {
    const commits = await this.load(groups, verify);
    await this.messageIds.ensureLease();
    if (!this.revocations.isNobodySilenced) {
      const callers = groups.flatMap(({ commands }) => commands.map(({ command }) => command.caller));
      await this.revocations.loadSilences(this.database.writes, callers);
    }
    const now = Date.now();
    for (const pending of commits) {
      // Times never fall within a conversation, but one wrong time must not be carried on.
      if (isFromTheFuture(pending.state.changedAt, now)) pending.state.changedAt = now;
      pending.decideAll(now);
    }
    const unverified = commits.filter((pending) => pending.needsVerifying).map((pending) => pending.group);
    if (unverified.length === 0) return commits;
    const decidedAgain = await this.decide(unverified, true);
    return [...commits.filter((pending) => !pending.needsVerifying), ...decidedAgain];
  }

  /** Decisions change the cached states in place, so a batch that did not commit must drop its states. */
  forget(groups: ConversationBatch[]): void {
    for (const { ref } of groups) {
      this.cache.delete(ref.qualified);
      this.pairs.forget(ref);
    }
  }

  /** Caches what a committed batch has loaded. */
  keep(commits: PendingCommit[]): void {
    for (const { state, hasGrown } of commits) {
      if (!hasGrown || state.head === 0) continue;
      if (state.members && state.members.size > MAX_CACHED_MEMBERS) state.members = undefined;
      // lru-cache does not measure a value again that it already holds.
      this.cache.delete(state.ref.qualified);
      this.cache.set(state.ref.qualified, state);
    }
  }

  private async load(groups: ConversationBatch[], verify: boolean): Promise<PendingCommit[]> {
    if (verify) this.forget(groups);
    const cached = groups.map(({ ref }) => this.cache.get(ref.qualified));
    const cold = groups.filter((_group, i) => !cached[i]).map(({ ref }) => ref);
    const loaded = await loadOwnStates(this.database.writes, cold);
    for (const state of loaded) if (state.head === 0) state.key = this.keys.next() ?? (await this.keys.reserve());

    let next = 0;
    const commits = groups.map((group, i) => {
      const pending = new PendingCommit(group, cached[i] ?? loaded[next++]!, this.messageIds.next, this.contentHooks);
      pending.hasGrown = !cached[i];
      pending.isVerified = verify || pending.startHead === 0;
      return pending;
    });
    const withAbout = commits.filter(({ state }) => state.ref.about !== "");
    if (withAbout.length > 0) await this.loadForChatsWithAbout(withAbout);
    await this.loadMembersAndEvents(commits);
    if (verify) await this.loadSent(commits);
    return commits;
  }

  private async loadForChatsWithAbout(commits: PendingCommit[]): Promise<void> {
    const borrowers = commits.filter(({ state }) => borrowsPairRules(state.ref));
    const unopened = commits.filter(({ state }) => state.lastMessageSeq === 0).flatMap(({ group }) => group.commands);
    const preloads = unopened.flatMap(({ command }) => command.preloadIfUnopened?.() ?? []);
    await Promise.all([this.pairs.fill(this.database.writes, borrowers), ...preloads]);
  }

  private async loadMembersAndEvents(commits: PendingCommit[]): Promise<void> {
    const db = this.database.writes;
    const namedByLoads = await this.runLoads(commits);
    const members: [ConversationState, string][] = [];
    const events: [PendingCommit, number][] = [];
    for (const pending of commits) {
      const { state } = pending;
      const hasMembers = POLICIES[state.ref.kind].audience !== "users";
      const want = (userId: string) => {
        if (!hasMembers || state.members?.has(userId)) return;
        members.push([state, userId]);
        pending.hasGrown = true;
      };
      for (const { command } of pending.group.commands) {
        want(command.caller.userId);
        command.userIds?.forEach(want);
        namedByLoads?.get(command)?.forEach(want);
        if (command.seqs) for (const seq of command.seqs) events.push([pending, seq]);
      }
    }
    if (members.length > 0) {
      const rows = await loadMemberRows(db, members);
      members.forEach(([state, userId], i) => state.setMember(userId, membershipOf(rows[i])));
    }
    if (events.length > 0) {
      const keys = events.map(([{ state }, seq]) => [state.key, seq] as const);
      const [found, clears] = await Promise.all([EventsBySeq.load(db, keys), Clears.load(db, keys)]);
      for (const [pending, seq] of events) {
        pending.clears = clears;
        const event = seq <= pending.startHead && found.get(pending.state.key, seq);
        if (event) pending.remember(event);
      }
      for (const { state, group } of commits) {
        for (const { command } of group.commands)
          if (command.seqs) chargeForScan(command.caller, clears.rowsOf(state.key));
      }
    }
  }

  /** Runs the commands' own loads side by side, so that those which batch their queries can. */
  private async runLoads(commits: PendingCommit[]) {
    const loading = commits.filter(({ group }) => group.commands[0]!.command.load !== undefined);
    if (loading.length === 0) return undefined;
    const loads = loading.map(async ({ state, group }) => {
      // A command with a load is exclusive, so it is its conversation's only one.
      const { command } = group.commands[0]!;
      return [command, await command.load!(this.database.writes, state)] as const;
    });
    return new Map(await Promise.all(loads));
  }

  private async loadSent(commits: PendingCommit[]): Promise<void> {
    const byKey = new Map(commits.map((pending) => [pending.state.key, pending]));
    const sends = commits.flatMap(({ state, group }) =>
      group.commands.flatMap(({ command }) =>
        command.clientId ? [[state.key, command.caller.userId, command.clientId]] : [],
      ),
    );
    const rows = await selectInChunks(sends, (chunk) =>
      this.database.writes
        .selectFrom("events")
        .select(["conversation", "payload"])
        .where(tuplesIn(["conversation", "sender", "client_id"], chunk)),
    );
    for (const row of rows) byKey.get(row.conversation)!.remember(eventOf(row));
  }
}
