// Imports another system's history in two passes: a dry run that finds every bad line, and then one that stores it.
import { setImmediate as nextTick } from "node:timers/promises";
import { encode } from "../../common/codec/protobuf.js";
import { chunks } from "../../common/collections.js";
import { SettingError } from "../../common/config/settings.js";
import { qualify, type Qualified } from "../../common/ids.js";
import { Profile } from "../../proto/gen/tidings/v1/people.js";
import type { App } from "../auth/apps.js";
import { Limits, validateProfileFields } from "../core/model/limits.js";
import type { LogicSettings } from "../core/settings.js";
import { loadStates } from "../core/store/conversations.js";
import { ConversationKeys } from "../core/writer/conversation-keys.js";
import { MessageIds } from "../core/writer/message-ids.js";
import type { PendingCommit } from "../core/writer/pending-commit.js";
import { persist } from "../core/writer/persist.js";
import { upsertAll } from "../database/bulk.js";
import { Conflict, LockTimeout, type Database } from "../database/database.js";
import { firstReleaseWritesUntil } from "../database/first-release.js";
import { readInstallationMeta, writeInstallationMeta, type InstallationMeta } from "../database/installation.js";
import { requireImportFinished } from "../database/migrate.js";
import { applyStep } from "./apply-step.js";
import { BYTES_PER_COMMIT } from "./import-dump.js";
import type { LineOf } from "./history-lines.js";
import type { LineFile, Progress } from "./line-file.js";
import { Omissions } from "./omissions.js";
import { Replay, type Rules } from "./replay.js";
import { ResyncScheduler } from "./resync.js";
import { readTimelines, type Timeline } from "./timelines.js";

const TIMELINES_PER_LOAD = 500;
/** About what a step stores besides the bytes of its line. */
const STEP_BYTES = 100;
/** Building a batch yields this often, so that the commit of the batch before it can proceed. */
const STEPS_PER_TICK = 128;

interface Target {
  database: Database;
  app: App;
  settings: LogicSettings;
}

/** What one commit stores. `done` counts the file's steps that are stored once it has. */
interface Batch {
  commits: PendingCommit[];
  profiles: { user: Qualified; profile: Buffer }[];
  messages: number;
  done: number;
}

interface ImportPass {
  rules: Rules;
  newKey: () => number | Promise<number>;
  onRefusal: (lineNumber: number, error: unknown) => void;
  omissions?: Omissions;
}

const emptyBatch = (done: number): Batch => ({ commits: [], profiles: [], messages: 0, done });

function addProfile(batch: Batch, app: App, line: LineOf<"user">): void {
  validateProfileFields(line);
  batch.profiles.push({ user: qualify(app.name, line.userId), profile: encode(Profile, Profile.create(line)) });
}

/** Each timeline that has steps after the first `doneBefore`: its first such step, and a replay of its stored conversation. */
async function* remaining(
  { reads }: Database,
  timelines: Timeline[],
  doneBefore: number,
  { rules, newKey }: ImportPass,
) {
  let passed = 0;
  const starts = timelines.map((timeline) => {
    const first = Math.max(0, doneBefore - passed);
    passed += timeline.length;
    return { timeline, first };
  });
  const unfinished = starts.filter(({ timeline, first }) => first < timeline.length);
  for (const some of chunks(unfinished, TIMELINES_PER_LOAD)) {
    const refs = some.flatMap(({ timeline }) => timeline.ref ?? []);
    const states = (await loadStates(reads, refs)).values();
    for (const { timeline, first } of some) {
      const state = timeline.ref && states.next().value;
      const replay = state && new Replay(rules, state, Math.min(timeline.earliest, Date.now()));
      // A running server may index the chat at any moment, which would otherwise interrupt the import.
      if (state) state.isIndexed = state.ref.kind === "private";
      if (state?.head === 0) state.key = await newKey();
      else await replay?.load(reads);
      yield { timeline, first, replay };
    }
  }
}

async function* batchesOf(
  steps: ReturnType<typeof remaining>,
  file: LineFile,
  done: number,
  { rules, onRefusal, omissions }: ImportPass,
): AsyncGenerator<Batch, void> {
  let batch = emptyBatch(done);
  let bytes = 0;
  for await (const { timeline, first, replay } of steps) {
    for (let index = first; index < timeline.length; index++) {
      const lineNumber = timeline.numberAt(index);
      try {
        const step = timeline.stepAt(index, file);
        if (step.line.type === "user") addProfile(batch, rules.app, step.line);
        else if (applyStep(replay!, step, (kind) => omissions?.add(kind, lineNumber))) batch.messages++;
      } catch (error) {
        onRefusal(lineNumber, error);
      }
      batch.done++;
      if (batch.done % STEPS_PER_TICK === 0) await nextTick();

      bytes += timeline.bytesAt(index) + STEP_BYTES;
      const isFull = bytes >= BYTES_PER_COMMIT;
      if (isFull || index === timeline.length - 1) {
        const pending = replay?.takePendingCommit();
        if (pending) batch.commits.push(pending);
      }
      if (isFull) {
        yield batch;
        batch = emptyBatch(batch.done);
        bytes = 0;
      }
    }
  }
  yield batch;
}

/** This command cannot list a cluster's nodes, so it goes by what they have left in the database. */
async function requireFirstReleaseGone({ reads, dialect }: Database, meta: InstallationMeta): Promise<void> {
  const mayBeWriting = dialect === "mysql" && (await firstReleaseWritesUntil(reads)) > Date.now();
  if (meta.servingRelease !== "0.1.0" && !mayBeWriting) return;
  throw new SettingError(
    "The file has chats with about, which release 0.1.0 cannot read. Upgrade every server first, and in a cluster wait two minutes.",
  );
}

export async function importHistory(target: Target, file: LineFile, progress: Progress): Promise<string> {
  const { database, app, settings } = target;
  const meta = await readInstallationMeta(database.reads);
  requireImportFinished(meta);
  const timelines = readTimelines(file, app.name, progress);
  const total = timelines.reduce((sum, { length }) => sum + length, 0);
  if (total === 0) throw new SettingError(`${file.path} has nothing to import.`);
  if (timelines.some(({ ref }) => ref?.about)) await requireFirstReleaseGone(database, meta);
  const progressKey = `imported ${app.name} ${file.digest.slice(0, 22)}` as const;
  const doneBefore = Number(meta[progressKey] ?? 0);
  if (doneBefore === total) return "This file is imported already.";
  const runPass = (pass: ImportPass) =>
    batchesOf(remaining(database, timelines, doneBefore, pass), file, doneBefore, pass);
  const rules = { app, settings, limits: new Limits(settings) };

  const omissions = new Omissions();
  const dryRun = runPass({
    omissions,
    rules: { ...rules, newMessageId: () => "" },
    newKey: () => 0,
    onRefusal: (number, error) => file.recordError(number, error),
  });
  for await (const { done } of dryRun) progress("Checking", done, total);
  file.requireNoProblems();

  const messageIds = new MessageIds(database);
  const keys = new ConversationKeys(database);
  const interrupted = () =>
    new SettingError(
      "The file or a conversation changed during the import. Run it again: it goes on where it stopped.",
    );
  await messageIds.ensureLease();
  const batches = runPass({
    rules: { ...rules, newMessageId: messageIds.next },
    newKey: () => keys.next() ?? keys.reserve(),
    onRefusal() {
      throw interrupted();
    },
  });
  const resync = new ResyncScheduler();
  let imported = 0;
  async function commit({ commits, profiles, messages, done }: Batch): Promise<void> {
    const transaction = database.writes.transaction().execute(async (db) => {
      // No event is delivered, and so nobody is notified and no feed hears of it.
      await persist({ db, deliver: () => undefined }, commits);
      await upsertAll(db, "users", ["user"], profiles);
      await writeInstallationMeta(db, { [progressKey]: String(done) });
      await resync.record(db, done === total);
    });
    await transaction.catch((error: unknown) => {
      throw error instanceof Conflict || error instanceof LockTimeout ? interrupted() : error;
    });
    imported += messages;
    progress("Importing", done, total);
  }
  // Each batch is made while the one before it commits.
  let next = await batches.next();
  while (!next.done) {
    await messageIds.ensureLease();
    [next] = await Promise.all([batches.next(), commit(next.value)]);
  }
  const summary = `Imported ${imported} ${doneBefore ? "more " : ""}messages in ${timelines.length - 1} conversations.`;
  return [summary, ...omissions.describe(file)].join("\n");
}
