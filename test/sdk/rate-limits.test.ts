import { Socket } from "../../client/src/connection/socket.js";
import { type Fetch, TidingsError } from "../../client/src/index.js";
import { describeStandalone, eventually, until } from "../support/index.js";
import { rejection, useClients } from "./clients.js";

/** The wait is longer than a call may take, so a client that only retried within one call would come back too soon. */
const TIMEOUT_MS = 1000;
const WAIT_MS = 1500;
/** A timer may fire a little before the clock says that it is due. */
const TIMER_SLACK_MS = 5;
const LIMITED = { status: "RESOURCE_EXHAUSTED", reason: "RATE_LIMITED", message: "Slow down.", retryAfterMs: WAIT_MS };

/** Refuses the first attempt at each of some things, and measures how long the client then waited. */
class Limiter {
  readonly waits = new Map<string, number>();
  readonly #refusedAt = new Map<string, number>();

  constructor(private readonly names: string[]) {
    const call = Reflect.get(Socket.prototype, "call") as (...args: unknown[]) => Promise<never>;
    const refuses = (method: string) => this.refuses(method);
    jest.spyOn(Socket.prototype, "call").mockImplementation(function (this: Socket, ...args) {
      return refuses(args[0]) ? Promise.reject(new TidingsError(LIMITED)) : call.apply(this, args);
    });
  }

  refuses(name: string): boolean {
    if (!this.names.includes(name) || this.waits.has(name)) return false;
    const refusedAt = this.#refusedAt.get(name);
    if (refusedAt === undefined) this.#refusedAt.set(name, performance.now());
    else this.waits.set(name, performance.now() - refusedAt);
    return refusedAt === undefined;
  }

  async expectAllWaitedOut(): Promise<void> {
    await eventually(() => expect([...this.waits.keys()].sort()).toEqual(this.names.toSorted()));
    expect([...this.waits].filter(([, waitMs]) => waitMs < WAIT_MS - TIMER_SLACK_MS)).toEqual([]);
  }
}

describeStandalone("the SDK under a rate limit", {}, (server) => {
  const sdk = useClients(server);

  test("it waits before it signs in, syncs or renews its token again", async () => {
    const [aliceId] = server.users("alice");
    const limiter = new Limiter(["hello", "sync", "renewToken"]);
    // Every token is short, so a renewal follows even if the first one expires during the wait.
    const token = () => server.token(aliceId, { exp: Math.ceil(Date.now() / 1000) + 7 });
    const alice = sdk.make(aliceId, { token, timeoutMs: TIMEOUT_MS });
    await until("the refusal", () => alice.errors.pop());
    alice.wake();
    await limiter.expectAllWaitedOut();
  });

  test("it waits before it acks, fetches, sends, streams or uploads again, and a held message says so", async () => {
    const [aliceId, bobId, carolId, danId] = server.users("alice", "bob", "carol", "dan");
    const limitedFetch: Fetch = (url, init) =>
      limiter.refuses("PUT") ? Promise.resolve(Response.json({ error: LIMITED }, { status: 429 })) : fetch(url, init);
    const alice = await sdk.ready(aliceId, { timeoutMs: TIMEOUT_MS, fetch: limitedFetch });
    await server.http(bobId).send(aliceId, "hello");
    await until(
      "the receipt",
      async () => (await server.http(bobId).call("listConversations", {})).items[0].peerDeliveredSeq,
    );
    const limiter = new Limiter(["ack", "watchPresence", "react", "appendStream", "finishStream", "PUT"]);
    async function* pieces() {
      yield "a piece";
      await until("the second append", () => limiter.waits.has("appendStream"));
    }

    alice.people.subscribe([bobId]);
    await server.http(bobId).send(aliceId, "to ack");
    const uploading = alice.with(carolId).send({ file: new File(["bytes"], "a.txt") });
    await until("the hold", () => alice.with(carolId).messages[0]?.held?.reason === "RATE_LIMITED");
    await Promise.all([uploading, alice.with(bobId).react(1, "👍"), alice.with(danId).stream(pieces())]);
    await limiter.expectAllWaitedOut();
  });

  test("it waits out a proxy's Retry-After before it fetches a lobby's page again", async () => {
    const [aliceId, bobId, name] = server.users("alice", "bob", "lobby");
    const { conversationId } = await server.admin().call("createLobby", { id: name });
    const limiter = new Limiter(["GET"]);
    const tooMany = () => new Response("Too many requests", { status: 429, headers: { "retry-after": "2" } });
    const limitedFetch: Fetch = (url, init) => (limiter.refuses("GET") ? Promise.resolve(tooMany()) : fetch(url, init));
    const alice = await sdk.fragile(aliceId, { fetch: limitedFetch });
    await alice.conversation(conversationId).join();
    await alice.cut();
    const bob = await server.connect(bobId);
    // More than joining again brings along.
    await Promise.all(Array.from({ length: 150 }, () => bob.send(conversationId, "missed")));
    alice.network.heal();
    await limiter.expectAllWaitedOut();
  });

  test("a call whose time would run out first is refused at once, and says how long to wait", async () => {
    const [aliceId] = server.users("alice");
    const alice = await sdk.ready(aliceId, { timeoutMs: TIMEOUT_MS });
    const limiter = new Limiter(["getProfiles"]);
    expect(await rejection(alice.people.getProfiles([aliceId]))).toMatchObject(LIMITED);
    expect(limiter.waits.size).toBe(0);
  });
});
