import { performance } from "node:perf_hooks";
import { Tidings, type TidingsError } from "../../../client/src/index.js";
import { range, until } from "../index.js";
import type { Rng } from "./rng.js";
import { gistOf, Ledger, type Page, type Send } from "./ledger.js";

const USERS = 24;
const GROUPS = 32;
const FOUNDERS = 3;
/** Each user chats busily with this many of the next users. */
const FRIENDS = 5;
/** Bursts let the server batch, so that two cores can carry the services, the tiers and the clients. */
const BURST_PAUSE_MS = 1000;
/** While this many messages are on their way, no burst is added: one process plays every client, and must keep up. */
const MAX_UNDER_WAY = 1200;
/** Nor after a pause in which this process was busier than this. It also runs the proxies, and would stall the database's link. */
const MAX_BUSY_SHARE = 0.75;
/** A busy chat's next message would reveal a lost one. In a quiet chat only the server can. */
const QUIET_PER_BURST = 4;
const RECALL_ONE_IN = 200;
/** The default, 20 seconds, would measure the clients' patience and not the server's recovery. */
const RECONNECT = { maxMs: 4000 };
/** Recalls and changes of membership wait out any fault, as sends do. */
const PATIENT = { timeoutMs: 100_000 };

interface Group {
  page: Page;
  /** Those who have not been members yet. Nobody comes twice, since a second membership hides the first. */
  strangers: string[];
  visitorId?: string;
  isChanging?: boolean;
}

/** SDK clients that chat until they are stopped, and write down all that they send, are told and hear. */
export class Traffic {
  readonly ledger = new Ledger();
  acknowledged = 0;
  private readonly userIds = range(1, USERS).map((n) => `u${String(n).padStart(2, "0")}`);
  private readonly clients = new Map<string, Tidings>();
  private readonly groups: Group[] = [];
  private readonly calls = new Set<Promise<unknown>>();
  /** Sends that are unanswered, or that some lasting member has not heard, oldest first. */
  private underWay: { page: Page; send: Send }[] = [];
  private sent = 0;
  private clock?: NodeJS.Timeout;

  constructor(
    private readonly rng: Rng,
    private readonly perSecond: number,
  ) {}

  async start(url: string, token: (userId: string) => string): Promise<void> {
    for (const userId of this.userIds) {
      const client = new Tidings({ url, token: token(userId), reconnect: RECONNECT });
      client.on("error", (error) => this.ledger.failures.push(`${userId}: ${error.reason}: ${error.message}`));
      client.on("event", (event) => {
        const { seqs, gists } = this.ledger.page(event.conversationId).heardBy(userId);
        seqs.push(event.seq);
        gists.push(gistOf(event));
      });
      this.clients.set(userId, client);
    }
    await Promise.all([...this.clients.values()].map(({ ready }) => ready));
    await Promise.all(range(1, GROUPS).map(() => this.found()));
    let lastUse = performance.eventLoopUtilization();
    this.clock = setInterval(() => {
      const busyShare = performance.eventLoopUtilization(lastUse).utilization;
      lastUse = performance.eventLoopUtilization();
      if (busyShare < MAX_BUSY_SHARE && this.stillUnderWay().length < MAX_UNDER_WAY) this.burst();
    }, BURST_PAUSE_MS);
  }

  /** Has every client send once more, and waits until all that was sent up to then is acknowledged and heard. */
  async served(timeoutMs?: number): Promise<void> {
    for (const index of this.userIds.keys()) this.chat(index, 1);
    const { sent } = this;
    const late = () => this.stillUnderWay().filter(({ send }) => send.number <= sent);
    const seen = () => ({
      late: late().length,
      oldest: late()
        .slice(0, 5)
        .map(({ page, send }) => [page.conversationId, send, page.founders.map((id) => [id, lastHeard(page, id)])]),
      offline: [...this.clients.values()].flatMap(({ userId, error }) => (error ? [userId, error.message] : [])),
    });
    const isServed = () => (this.stillUnderWay()[0]?.send.number ?? Infinity) > sent;
    await until("every message to be acknowledged and heard", isServed, seen, timeoutMs);
  }

  /** Sends nothing more, and waits for the answers to what was sent. */
  async stop(): Promise<void> {
    clearInterval(this.clock);
    await until(
      "every call to be answered",
      () => this.calls.size === 0 && this.stillUnderWay().length === 0,
      () => [this.calls.size, this.underWay.slice(0, 5).map(({ page, send }) => [page.conversationId, send])],
    );
  }

  /** Whether the founders and visitors have also heard the last recall, change of members or message. */
  get isAllHeard(): boolean {
    const pages = [...this.ledger.pages.values()];
    const lastOf = ({ sends, changes }: Page) =>
      [...sends, ...changes].reduce((last, { seq }) => Math.max(last, seq), 0);
    const hasHeard = (page: Page, userId?: string) => !userId || lastHeard(page, userId) >= lastOf(page);
    const hasLeft = (page: Page, gist: string) =>
      !gist.startsWith("removed") || page.heardBy(gist.split(" ")[1]!).gists.at(-1) === gist;
    return (
      pages.every((page) => page.founders.every((userId) => hasHeard(page, userId))) &&
      this.groups.every(
        ({ page, visitorId }) => hasHeard(page, visitorId) && page.changes.every(({ gist }) => hasLeft(page, gist)),
      )
    );
  }

  async close(): Promise<void> {
    clearInterval(this.clock);
    await Promise.all([...this.clients.values()].map((client) => client.close()));
  }

  private stillUnderWay() {
    const isDone = (page: Page, { seq, refusal }: Send) =>
      refusal ?? (seq > 0 && page.founders.every((userId) => lastHeard(page, userId) >= seq));
    return (this.underWay = this.underWay.filter(({ page, send }) => !isDone(page, send)));
  }

  private async found(): Promise<void> {
    const strangers = this.rng.shuffled(this.userIds);
    const [ownerId, ...memberIds] = strangers.splice(0, FOUNDERS) as [string, ...string[]];
    const page = this.ledger.page((await this.clients.get(ownerId)!.createGroup({ memberIds })).id);
    page.founders.push(ownerId, ...memberIds);
    this.groups.push({ page, strangers });
  }

  private burst(): void {
    const { rng } = this;
    const goal = this.sent + (this.perSecond * BURST_PAUSE_MS) / 1000;
    const anyone = () => rng.between(0, USERS - 1);
    for (let n = 0; n < QUIET_PER_BURST; n++) this.chat(anyone(), rng.between(FRIENDS + 1, USERS - FRIENDS - 1));
    while (this.sent < goal) {
      if (rng.oneIn(5)) {
        const { page, visitorId } = rng.pick(this.groups);
        this.send(page, rng.pick(visitorId ? [...page.founders, visitorId] : page.founders));
      } else this.chat(anyone(), rng.between(1, FRIENDS) * rng.pick([1, -1]));
    }
    const group = rng.pick(this.groups);
    if (!group.isChanging) this.track("a change of members", this.changeMembers(group));
  }

  /** Sends from the user at `index` to the one `distance` places further round. */
  private chat(index: number, distance: number): void {
    const pair = [this.userIds[index]!, this.userIds[(index + distance + USERS) % USERS]!];
    const page = this.ledger.page(`private:${pair.toSorted().join(":")}`);
    if (page.founders.length === 0) page.founders.push(...pair);
    this.send(page, pair[0]!);
  }

  private send(page: Page, senderId: string): void {
    const send: Send = { number: ++this.sent, senderId, seq: 0, messageId: "" };
    const isVisitor = !page.founders.includes(senderId);
    const willRecall = this.rng.oneIn(RECALL_ONE_IN) && !isVisitor;
    page.sends.push(send);
    this.underWay.push({ page, send });
    const conversation = this.clients.get(senderId)!.conversation(page.conversationId);
    conversation.send(`m${send.number}`).then(
      ({ seq, messageId }) => {
        [send.seq, send.messageId] = [seq, messageId];
        this.acknowledged++;
        if (willRecall) this.track("a recall", this.recall(page, send));
      },
      (error: unknown) => {
        send.refusal = (error as TidingsError).reason;
        // A visitor's send may lose the race with their removal.
        if (!isVisitor || send.refusal !== "NOT_MEMBER") this.ledger.failures.push(`a send: ${String(error)}`);
      },
    );
  }

  private async recall(page: Page, send: Send): Promise<void> {
    send.isRecalled = true;
    const params = { conversationId: page.conversationId, seq: send.seq };
    const { seq } = await this.clients.get(send.senderId)!.call("recall", params, PATIENT);
    page.changes.push({ seq, gist: `recalled ${send.seq}` });
  }

  /** Adds a visitor, or removes one whose client knows of the group: a client is not told of a membership that is over. */
  private async changeMembers(group: Group): Promise<void> {
    const { page, visitorId } = group;
    const userId = visitorId ?? group.strangers.pop();
    if (!userId || (visitorId && lastHeard(page, visitorId) === 0)) return;
    group.isChanging = true;
    const params = { conversationId: page.conversationId, userIds: [userId] };
    const owner = this.clients.get(page.founders[0]!)!;
    const { seq } = await owner.call(visitorId ? "removeMembers" : "addMembers", params, PATIENT);
    page.changes.push({ seq, gist: `${visitorId ? "removed" : "added"} ${userId}` });
    group.visitorId = visitorId ? undefined : userId;
    group.isChanging = false;
  }

  private track(what: string, call: Promise<unknown>): void {
    this.calls.add(call);
    void call
      .catch((error: unknown) => this.ledger.failures.push(`${what}: ${String(error)}`))
      .then(() => this.calls.delete(call));
  }
}

const lastHeard = (page: Page, userId: string) => page.heard.get(userId)?.seqs.at(-1) ?? 0;
