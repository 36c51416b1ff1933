import { type Message, Tidings, TidingsError, type TidingsOptions } from "../../client/src/index.js";
import { ServerClock } from "../../client/src/connection/server-clock.js";
import { Socket } from "../../client/src/connection/socket.js";
import { SyncEngine } from "../../client/src/sync/sync-engine.js";
import { range, show, TcpProxy, type TestServer, until } from "../support/index.js";

/** An SDK client, and everything that it has emitted. */
export class Client extends Tidings {
  readonly heard: Message[] = [];
  readonly errors: TidingsError[] = [];

  constructor(options: TidingsOptions) {
    super({ reconnect: { firstMs: 20, maxMs: 100 }, ...options });
    this.on("message", (message) => this.heard.push(message));
    this.on("error", (error) => this.errors.push(error));
  }

  get texts(): string[] {
    return this.heard.map(({ text }) => text);
  }

  async waitForText(text: string): Promise<Message> {
    const find = () => this.heard.findLast((message) => message.text === text);
    return until(show(text), find, () => [this.texts.slice(-20), this.errors]);
  }

  async waitForState(state: Tidings["state"]): Promise<void> {
    await until(
      `the state ${state}`,
      () => this.state === state,
      () => [this.state, this.error],
    );
  }
}

/** Makes SDK clients that are closed after each test. An error that a test has not taken from `errors` fails it. */
export function useClients(server: TestServer) {
  const clients: Client[] = [];
  const proxies: TcpProxy[] = [];
  let turn = 0;
  const nextUrl = () => {
    const nodes = server.tier("connect");
    return nodes[turn++ % nodes.length]!.wsUrl;
  };

  afterEach(async () => {
    jest.restoreAllMocks();
    const errors = clients.flatMap((client) => client.errors);
    await Promise.all([...clients.splice(0), ...proxies.splice(0)].map((each) => each.close()));
    expect(errors).toEqual([]);
  });

  function make(userId: string, options: Partial<TidingsOptions> = {}): Client {
    const client = new Client({ url: nextUrl(), token: () => server.token(userId), ...options });
    clients.push(client);
    return client;
  }

  async function ready(userId: string, options: Partial<TidingsOptions> = {}): Promise<Client> {
    const client = make(userId, options);
    await client.ready;
    // A time-out that the test has made short may have ended the first attempt to connect.
    if (options.timeoutMs && client.errors[0]?.reason === "TIMEOUT") client.errors.shift();
    return client;
  }

  async function proxy(): Promise<TcpProxy> {
    return proxies[proxies.push(await TcpProxy.before(nextUrl())) - 1]!;
  }

  /** A client whose network can be broken. */
  async function fragile(userId: string, options: Partial<TidingsOptions> = {}) {
    const network = await proxy();
    const client = await ready(userId, { url: network.url, ...options });
    const cut = () => {
      network.cut();
      return client.waitForState("connecting");
    };
    return Object.assign(client, { network, cut });
  }

  return { make, ready, proxy, fragile };
}

const setClock = Reflect.get(ServerClock.prototype, "set");

/**
 * Makes what was stored up to `time` history for the clients that this test makes afterwards. A client's estimate of the
 * server's clock lags by however long an answer takes. So they are given this machine's clock, which is the server's too.
 */
export async function endHistoryAt(time: number): Promise<void> {
  jest.spyOn(ServerClock.prototype, "set").mockImplementation(function (this: ServerClock) {
    setClock.call(this, Date.now());
  });
  // Both `time` and the estimate are rounded down to a millisecond.
  await until("a later time", () => Date.now() > time + 2);
}

/** The error that `call` rejects with, which must be a TidingsError. */
export async function rejection(call: Promise<unknown>): Promise<TidingsError> {
  const error = await call.then(
    (result) => `It gave ${show(result)}`,
    (thrown: unknown) => thrown,
  );
  expect(error).toBeInstanceOf(TidingsError);
  return error as TidingsError;
}

/** Returns a function that gives the methods which any client has called since. */
export function watchCalls(): () => string[] {
  const spy = jest.spyOn(Socket.prototype, "call");
  return () => spy.mock.calls.map(([method]) => method);
}

/** Keeps live events from every client. The function that it returns waits for one, and then lets them all through. */
export function holdEvents(): () => Promise<void> {
  const spy = jest.spyOn(SyncEngine.prototype, "receive").mockReturnValue();
  return async () => {
    await until("an event to hold", () => spy.mock.calls.length);
    const { calls, contexts } = spy.mock;
    spy.mockRestore();
    calls.forEach((call, index) => (contexts[index] as SyncEngine).receive(...call));
  };
}

export const numbered = (first: number, last: number, prefix = "m") => range(first, last).map((n) => `${prefix}${n}`);

/** Numbers from 0 to 1 that are the same on every run. */
export function seeded(seed: number): () => number {
  return () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}
