// Whatever has happened, and however far the index has come, a search gives what a plain scan of `pull` gives.
import { AGING, expire, FREQUENT_RETENTION } from "../../support/aging.js";
import { Rng } from "../../support/chaos/rng.js";
import { sendFile, useAttachmentsFolder } from "../../support/content.js";
import { CallError, describeBothModes, range, type Caller, type TestServer } from "../../support/index.js";
import { expectIndexOfLog, hitsOf, sendAll } from "./searching.js";

const SEEDS = [1, 2];
const STEPS = 100;
const STEPS_PER_CHECK = 5;
const app = "aging";

/** Each row is one word, first in its plain form. */
const WORDS = [
  ["cafe", "Café", "CAFE\u0301", "ｃａｆｅ"],
  ["cafeteria", "Cafetería"],
  ["strasse", "Straße"],
  ["a", "À"],
  ["the", "THE"],
  ["42", "４２"],
  ["елка", "Ёлка"],
  ["οδοσ", "ΟΔΌΣ", "οδός"],
  ["كتب", "كَتَبَ"],
  ...range(1, 40).map((n) => [`rare${n}x`, `RARE${n}X`]),
];
const RUNS = [
  ["北京大学"],
  ["大学生"],
  ["ガラス", "ｶﾞﾗｽ"],
  ["カラス"],
  ["안녕하세요", "안녕하세요".normalize("NFD")],
  ["ภาษาไทย"],
];
const SEPARATORS = [" ", ", ", "_", "%", " - ", "。", "\n", "' "];

const PLAIN = new Map([...WORDS, ...RUNS].flatMap((forms) => forms.map((form) => [form, forms[0]!])));
const tokensIn = (text = "") => text.split(/[ ,_%\-。\n']+/).flatMap((token) => PLAIN.get(token) ?? []);

/** A query, and what it means for a message's tokens. It is made without the server's code. */
interface Term {
  text: string;
  isIn: (tokens: string[]) => boolean;
}

class Story {
  private readonly userIds: string[];
  private readonly backend: Caller;
  private readonly groupIds: string[] = [];
  private readonly conversationIds = new Set<string>();
  hits = 0;

  constructor(
    private readonly server: TestServer,
    private readonly rng: Rng,
  ) {
    this.userIds = server.users("a", "b", "c", "d");
    this.backend = server.admin({ app });
  }

  async begin(): Promise<void> {
    for (const openHistory of [true, false]) {
      const id = await this.backend.createGroup(this.userIds.slice(0, 3), { settings: { openHistory } });
      this.groupIds.push(id);
      this.conversationIds.add(id);
    }
    const [first, ...others] = this.userIds;
    for (const other of others) this.conversationIds.add((await this.as(first!).send(other, "the")).conversationId);
  }

  async step(): Promise<void> {
    const { rng, backend } = this;
    const conversationId = rng.pick([...this.conversationIds, ...this.groupIds]);
    const userId = rng.pick(this.userIds);
    const user = this.as(userId);
    const { maxSeq, minSeq } = await backend.call("getConversation", { conversationId });
    const message = { conversationId, seq: rng.between(minSeq, maxSeq) };
    const member = { conversationId: rng.pick(this.groupIds), userIds: [userId] };
    const texts = range(1, rng.between(1, 60)).map(() => this.text());
    const burst = async () => {
      if (this.groupIds.includes(conversationId))
        await backend.call("addMembers", { conversationId, userIds: [userId] });
      await user.send(conversationId, this.text());
      await sendAll(backend, userId, { conversationId }, texts);
    };
    const edit = () => backend.call("edit", { ...message, text: this.text() });
    const common = [
      burst,
      burst,
      burst,
      edit,
      edit,
      () => backend.call("recall", message),
      () => user.call("react", { ...message, emoji: "👍" }),
      () => user.send(conversationId, this.text(), { threadSeq: message.seq }),
      () => user.send(rng.pick(this.groupIds), "", { forwardOf: message }),
      () => user.send(conversationId, `${this.text()} ${"zzz ".repeat(600)}`),
      () => sendFile(user, conversationId, "x", { name: this.text().replaceAll("\n", " ") }),
      () => backend.call("addMembers", member),
    ];
    const rare = [
      () => backend.call("removeMembers", member),
      () => backend.call("removeMembers", member),
      () => user.call("setPreferences", { conversationId, clear: true }),
      () => backend.call("eraseUser", { userId }),
      () => expire(this.server, conversationId, Math.min(maxSeq, Number(minSeq) + rng.between(0, 40))),
    ];
    // Many choices are refused, such as a send by someone who was removed.
    await ignoringRefusal(rng.pick(rng.oneIn(7) ? rare : common)());
  }

  async check(): Promise<void> {
    const { rng } = this;
    const userId = rng.pick(this.userIds);
    const user = this.as(userId);
    const logs = await Promise.all([...this.conversationIds].map((id) => ignoringRefusal(user.history(id))));
    const messages = logs.flatMap((log) => log ?? []).filter(({ message }) => message);
    if (messages.length === 0) return;

    for (let queries = 0; queries < 8; queries++) {
      const terms = range(1, rng.oneIn(3) ? 2 : 1).map((n) => this.term(n === 1));
      const some = rng.pick(messages);
      const filters = [
        [{ conversationId: some.conversationId }, (event: any) => event.conversationId === some.conversationId],
        [{ senderId: some.senderId }, (event: any) => event.senderId === some.senderId],
        [{ type: some.message.type }, (event: any) => event.message.type === some.message.type],
        [{ after: some.sentAt }, (event: any) => event.sentAt > some.sentAt],
        [{ before: some.sentAt }, (event: any) => event.sentAt < some.sentAt],
      ] as const;
      const chosen = filters.filter(() => rng.oneIn(6));
      const query = terms.map(({ text }) => text).reverse();
      const params = Object.assign(
        { query: query.join(" "), limit: rng.pick([7, 30, 100]) },
        ...chosen.map(([each]) => each),
      );
      const expected = messages.filter((event) => {
        const fields = [tokensIn(event.message.text), tokensIn(event.message.attachment?.name)];
        return chosen.every(([, keeps]) => keeps(event)) && terms.every((term) => fields.some(term.isIn));
      });

      const hits = await (rng.oneIn(4) ? hitsOf(this.backend, { ...params, userId }) : hitsOf(user, params));
      expect({ params, hits: hits.toSorted(byPlace) }).toEqual({ params, hits: expected.toSorted(byPlace) });
      const misplaced = hits.slice(1).filter((hit, i) => isNewer(hit, hits[i]));
      expect(misplaced).toEqual([]);
      this.hits += hits.length;
    }
  }

  /** An erasure signs its user out, so the backend acts for them. */
  private as(userId: string): Caller {
    return this.server.admin({ app, as: userId });
  }

  private forms(): string[] {
    return this.rng.pick(this.rng.oneIn(6) ? WORDS : this.rng.oneIn(3) ? RUNS : WORDS.slice(0, 9));
  }

  private text(): string {
    const { rng } = this;
    return range(1, rng.between(1, 5))
      .map(() => rng.pick(this.forms()) + rng.pick(SEPARATORS))
      .join("");
  }

  private term(isLast: boolean): Term {
    const { rng } = this;
    if (rng.oneIn(4)) {
      const run = rng.pick(RUNS)[0]!;
      const start = rng.between(0, run.length - 1);
      const text = run.slice(start, rng.between(start + 1, run.length));
      return { text, isIn: (tokens) => tokens.some((token) => token.includes(text)) };
    }
    if (rng.oneIn(4)) {
      const [first, second] = [rng.pick(WORDS.slice(0, 9)), rng.pick(WORDS.slice(0, 9))];
      const isIn = (tokens: string[]) => tokens.some((token, i) => token === first[0] && tokens[i + 1] === second[0]);
      return { text: `"${rng.pick(first)} ${rng.pick(second)}"`, isIn };
    }
    const forms = rng.pick(rng.oneIn(2) ? WORDS : WORDS.slice(0, 9));
    if (!isLast) return { text: rng.pick(forms), isIn: (tokens) => tokens.includes(forms[0]!) };
    const prefix = forms[0]!.slice(0, rng.between(1, 8));
    const text = prefix === forms[0] ? rng.pick(forms) : prefix;
    return { text, isIn: (tokens) => tokens.some((token) => token.startsWith(prefix)) };
  }
}

const byPlace = (a: any, b: any) => a.conversationId.localeCompare(b.conversationId) || a.seq - b.seq;
const isNewer = (a: any, b: any) => a.sentAt > b.sentAt || (a.conversationId === b.conversationId && a.seq > b.seq);

const ignoringRefusal = <T>(call: Promise<T>) =>
  call.catch((error: unknown) => {
    if (error instanceof CallError && error.status !== "INTERNAL") return undefined;
    throw error;
  });

const setup = { env: FREQUENT_RETENTION, apps: { aging: AGING }, before: useAttachmentsFolder };

describeBothModes("search against a scan", setup, (server) => {
  test.each(SEEDS)("seed %i", async (seed) => {
    const story = new Story(server, new Rng(seed));
    await story.begin();
    for (let step = 1; step <= STEPS; step++) {
      await story.step();
      if (step % STEPS_PER_CHECK === 0) await story.check();
    }
    expect(story.hits).toBeGreaterThan(500);
  });

  test("the index that all this left equals one rebuilt from the log", () => expectIndexOfLog(server));
});
