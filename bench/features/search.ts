// How long a search takes, and what the index costs. SEARCH='standalone growth' picks parts, as a regular expression.
import assert from "node:assert/strict";
import type { SearchPage } from "../../proto/gen/tidings/v1/search.js";
import { cpuSpentOn } from "../cpu.js";
import { figure, totalCpuUs } from "../report.js";
import { timingOf } from "../run-options.js";
import { connector, startTidings } from "../targets/tidings/target.js";
import { Traffic } from "../traffic.js";
import { pairs, privateChats } from "../workloads/private.js";
import { loadCorpora, plainOf, questionsFor, WORST_CASE, type Corpus, type Question } from "./search/corpus.js";
import { conversationIdOf, History, messagesIn, type Account } from "./search/history.js";
import { show, withInstallation, type Installation, type User } from "./support/installation.js";

const PAGE = 20;
const TARGETS = { accountMs: 200, conversationMs: 300, cpuPercent: 10, storagePercent: 50 };
/** At the full rate of `private`, each chat gets about this many messages between two visits of the indexer. */
const MESSAGES_PER_VISIT = 75;
/** A large account would also get its inbox built, which is no cost of search. */
const CHATS_PER_SMALL_ACCOUNT = 500;

const CLIENTS = { protocol: "binary", acks: true } as const;
const NO_INDEX = { TIDINGS_SEARCH_INDEX: "false" };

const SIZES = {
  full: {
    conversations: 1000,
    head: 200,
    copies: 5,
    longHead: 1_000_000,
    costChats: 6000,
    queries: 20,
    seconds: 4,
    sendsPerTurn: 20,
    warmUpTurns: 2,
    turns: 5,
  },
  small: {
    conversations: 40,
    head: 200,
    copies: 1,
    longHead: 20_000,
    costChats: 1500,
    queries: 3,
    seconds: 1,
    sendsPerTurn: 4,
    warmUpTurns: 0,
    turns: 2,
  },
};

interface Setting {
  tidings: Installation;
  history: History;
  corpora: Corpus[];
  sizes: (typeof SIZES)["full"];
}

/** Follows the cursor until the page is full, so that a call that stops early does not count as an answer. */
async function ask(user: User, params: object, maxCalls: number): Promise<SearchPage["items"]> {
  const items = [];
  let cursor = "";
  let calls = 0;
  do {
    const page: SearchPage = await user.call("search", { ...params, cursor, limit: PAGE - items.length });
    items.push(...page.items);
    cursor = page.nextCursor;
    calls++;
  } while (cursor && items.length < PAGE && calls < maxCalls);
  return items;
}

/** Returns a function that times each kind of query, and checks every answer against a scan of the corpus. */
function timerFor({ tidings, sizes }: Setting, account: Account, where: object, targetMs: number) {
  const plains = account.corpus.texts.map(plainOf);
  const countOf = ({ isIn }: Question) =>
    plains.reduce((sum, plain, i) => sum + (isIn(plain) ? account.uses[i]! : 0), 0);
  const kinds = Object.entries(questionsFor(account.corpus, sizes.queries));
  return async () => {
    const user = await tidings.signIn(account.userId);
    for (const [kind, questions] of kinds) {
      const isWorst = kind === WORST_CASE;
      const times = [];
      for (const question of isWorst ? questions.slice(0, 2) : questions) {
        const startedAt = performance.now();
        const items = await ask(user, { ...where, query: question.query }, isWorst ? 1 : Infinity);
        times.push(performance.now() - startedAt);
        assert.equal(items.length, Math.min(PAGE, countOf(question)), `The hits for ${question.query}`);
        assert(items.every(({ message }) => question.isIn(plainOf(message!.text))));
      }
      times.sort((a, b) => a - b);
      const p95 = times[Math.ceil(0.95 * times.length) - 1]!;
      const { name } = account.corpus;
      if (isWorst) show(`${name}, one call of the worst case`, p95, "ms");
      else show(`${name}, ${kind}, p95`, p95, "ms", targetMs);
    }
  };
}

async function addAccounts({ history, corpora }: Setting, conversations: number, head: number): Promise<Account[]> {
  const accounts: Account[] = [];
  await history.whileStopped(async (db) => {
    for (const corpus of corpora) accounts.push(await history.addAccount(db, corpus, conversations, head));
  });
  const startedAt = performance.now();
  await history.waitUntilIndexed();
  show(
    "indexing the history",
    (1000 * accounts.length * conversations * head) / (performance.now() - startedAt),
    "a second",
  );
  return accounts;
}

/** One user's whole account, beside some messages of other people, and then beside ten times as many. */
async function growth(setting: Setting): Promise<void> {
  const { history, sizes } = setting;
  const accounts = await addAccounts(setting, sizes.conversations, sizes.head);
  const timers = accounts.map((account) => timerFor(setting, account, {}, TARGETS.accountMs));
  let copies = 0;
  for (const wanted of [sizes.copies, 10 * sizes.copies]) {
    await history.whileStopped(async (db) => {
      const copy = async () => {
        while (copies < wanted) await history.addCopy(db, accounts[copies++ % accounts.length]!);
      };
      await Promise.all([copy(), copy()]);
    });
    const own = messagesIn(accounts[0]!);
    console.log(
      `${figure(own)} messages in ${sizes.conversations} chats, beside ${figure(copies * own)} of other people`,
    );
    for (const time of timers) await time();
  }
}

async function long(setting: Setting): Promise<void> {
  const accounts = await addAccounts(setting, 1, setting.sizes.longHead);
  console.log(`One conversation of ${figure(setting.sizes.longHead)} messages`);
  for (const account of accounts)
    await timerFor(setting, account, { conversationId: conversationIdOf(account.userId, 0) }, TARGETS.conversationMs)();
}

/** The server CPU of one message of the workload `private`, with no index. */
async function cpuOfSend({ tidings, sizes }: Setting): Promise<number> {
  const mode = tidings.share ? "cluster" : "standalone";
  const target = await startTidings(mode, CLIENTS, NO_INDEX);
  const timing = timingOf({ seconds: sizes.seconds, warmUp: sizes.seconds });
  return totalCpuUs(await privateChats(target, timing).finally(() => target.stop()));
}

/** Indexing by itself, which is more exact than `live`, and has real text where `private` has mostly padding. */
async function cost(setting: Setting): Promise<void> {
  const { tidings, history, corpora, sizes } = setting;
  const sendUs = await cpuOfSend(setting);
  show("a private message's server CPU", sendUs, "µs");
  for (const corpus of corpora) {
    const before = await history.sizes();
    let messages = 0;
    await history.whileStopped(async (db) => {
      for (let chats = 0; chats < sizes.costChats; chats += CHATS_PER_SMALL_ACCOUNT)
        messages += messagesIn(await history.addAccount(db, corpus, CHATS_PER_SMALL_ACCOUNT, MESSAGES_PER_VISIT));
    });
    const logic = tidings.tier("logic")[0]!;
    const indexing = [
      { name: logic.role, pid: logic.pid },
      ...tidings.processes.filter(({ name }) => name === "mysql"),
    ];
    // The first half warms the new process up, for about half as long as the workload's is.
    const measured = await history.waitUntilIndexed(messages / 2);
    const spent = await cpuSpentOn(() => history.waitUntilIndexed().then(() => measured), indexing);
    const indexUs = totalCpuUs(spent);
    show(`${corpus.name}, CPU to index: ${figure(indexUs)} µs`, (100 * indexUs) / sendUs, "%", TARGETS.cpuPercent);

    const after = await history.sizes();
    const [index, events] = [(after.index - before.index) / messages, (after.events - before.events) / messages];
    show(
      `${corpus.name}, storage: ${figure(index)} bytes to ${figure(events)}`,
      (100 * index) / events,
      "%",
      TARGETS.storagePercent,
    );
  }
}

/** Signs the users of `private` in. */
async function privateTraffic(tidings: Installation): Promise<Traffic> {
  const { adminUrl, grpcAddress } = tidings.tier("logic")[0]!;
  const wsUrls = tidings.tier("connect").map(({ wsUrl }) => wsUrl);
  const connect = connector({ wsUrls, adminUrl, grpcAddress, ...tidings.apps.default!, options: CLIENTS });
  const traffic = new Traffic({ connect, processes: tidings.processes }, pairs("acknowledgement"));
  tidings.closers.push(() => traffic.close());
  await traffic.signIn();
  return traffic;
}

/**
 * The workload `private`, with the index and without. Two installations take turns, so that the machine's changes of
 * speed fall on both, and both are counted until the index has caught up.
 */
async function live({ tidings, history, sizes }: Setting): Promise<void> {
  const compareWith = async (unindexed: Installation) => {
    const traffics = [await privateTraffic(tidings), await privateTraffic(unindexed)];
    let sentByEach = 0;
    const sendInTurns = async (turns: number) => {
      for (let turn = 0; turn < turns; turn++) {
        sentByEach += sizes.sendsPerTurn;
        for (const traffic of traffics) await traffic.sendEach(sentByEach, timingOf({ seconds: 0, warmUp: 0 }));
      }
      await history.waitUntilIndexed();
      return turns * sizes.sendsPerTurn * traffics[0]!.users.length;
    };
    await sendInTurns(sizes.warmUpTurns);
    const processes = [
      ...tidings.processes.map(({ pid }) => ({ name: "indexed", pid })),
      ...unindexed.processes.map(({ pid }) => ({ name: "unindexed", pid })),
    ];
    const { cpuUs } = await cpuSpentOn(() => sendInTurns(sizes.turns), processes);
    show("a private message's server CPU, no index", cpuUs.unindexed!, "µs");
    const added = 100 * (cpuUs.indexed! / cpuUs.unindexed! - 1);
    show(`with the index: ${figure(cpuUs.indexed!)} µs, which adds`, added, "%", TARGETS.cpuPercent);
  };
  await withInstallation(sizes === SIZES.small, compareWith, { isStandalone: !tidings.share, env: NO_INDEX });
}

export async function run({ small }: { small: boolean }): Promise<void> {
  const corpora = loadCorpora();
  const sizes = small ? SIZES.small : SIZES.full;
  const wanted = new RegExp(process.env.SEARCH ?? "");
  for (const mode of ["standalone", "cluster"]) {
    for (const [name, part] of Object.entries({ growth, long, cost, live })) {
      if (!wanted.test(`${mode} ${name}`)) continue;
      console.log(`search: ${mode} ${name}`);
      const measure = (tidings: Installation) => part({ tidings, history: new History(tidings), corpora, sizes });
      await withInstallation(small, measure, { isStandalone: mode === "standalone" });
    }
  }
}
