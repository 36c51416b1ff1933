import type { HelloResponse, Packet } from "../../../proto/gen/tidings/v1/socket.js";
import { asTidingsError, failure, isRetryable, limitWaitMs, type TidingsError } from "../base/error.js";
import { abortable, throwIfAborted } from "../base/abort.js";
import type { CallOptions, TaskScope } from "../base/task-scope.js";
import { type Backoff, backoffMs, RETRY } from "../base/backoff.js";
import type { Credentials } from "./credentials.js";
import type { Method, Params, Result } from "./methods.js";
import type { ServerClock } from "./server-clock.js";
import { Socket, type WebSocketClass } from "./socket.js";

/** A connection that was silent for this long is pinged, well within the minute after which proxies drop it. */
const QUIET_MS = 20_000;
/** A connection that lasted this long was a success, so the backoff starts over. */
const STABLE_MS = 5000;
/** This many invalid tokens in a row mean that the signing key is wrong. */
const MAX_REFUSED_TOKENS = 3;
/** The least time between two renewals, for a token function that returns the same token again. */
const MIN_RENEWAL_MS = 250;
/** How often the server is asked for its time. One of this many answers is likely to come without delay. */
const CLOCK_SAMPLES = 4;

const isTokenRefusal = ({ reason }: TidingsError) => reason === "TOKEN_EXPIRED" || reason === "TOKEN_INVALID";

export interface ConnectionSettings {
  url: string;
  WebSocket: WebSocketClass;
  timeoutMs: number;
  reconnect: Backoff;
  credentials: Credentials;
  clock: ServerClock;
  /** Called before each `hello`, once the user is known. */
  identifyDevice(): Promise<{ deviceId: string; platform: string }>;
  onHello(hello: HelloResponse): void;
  onPacket(packet: Packet): void;
  /** The connection ended, or could not be made. Another attempt follows. */
  onLost(error: TidingsError): void;
  /** The client cannot go on. */
  onFatal(error: TidingsError): void;
}

/** Keeps one signed-in socket open until the client ends, and carries calls over whichever socket that is. */
export class Connection {
  httpUrl = "";
  /** Why there is no connection now. */
  error: TidingsError | undefined;
  #socket: Socket | undefined;
  #isOnline = false;
  #maxPageItems = Infinity;
  /** How many tokens in a row the server has found invalid. */
  #invalidTokens = 0;
  readonly #waiting = new Set<() => void>();
  #pause = new AbortController();

  constructor(
    private readonly settings: ConnectionSettings,
    private readonly tasks: TaskScope,
  ) {}

  get isOnline(): boolean {
    return this.#isOnline;
  }

  /** Makes a call, again after a lost connection or a retryable refusal, until its time is up. */
  call<M extends Method>(method: M, params: Params<M>, options: CallOptions = {}): Promise<Result<M>> {
    const { signal, timeoutMs = this.settings.timeoutMs } = options;
    const deadline = performance.now() + timeoutMs;
    let refusal: TidingsError | undefined;
    const attempt = (signal: AbortSignal) =>
      this.#socket!.call(method, this.#withinPage(params), signal).catch((error: unknown) => {
        throw (refusal = asTidingsError(error));
      });
    return this.tasks.run(
      { signal, timeoutMs },
      (signal) => this.#retry(attempt, signal, deadline),
      () => this.#explainTimeout() ?? refusal,
    );
  }

  /** Makes one attempt at a call, within `retryForever`, for a caller that wants to see each refusal. */
  callOnce<M extends Method>(method: M, params: Params<M>, signal: AbortSignal): Promise<Result<M>> {
    return this.tasks.run(
      { signal, timeoutMs: this.settings.timeoutMs },
      (signal) => this.#socket!.call(method, params, signal),
      () => this.#explainTimeout(),
    );
  }

  /** Tries `work` whenever there is a connection, until it succeeds or fails for good. It has no time-out. */
  retryForever<T>(work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.tasks.run({ signal }, (signal) => this.#retry(work, signal));
  }

  /** Makes a call only if there is a connection now, and ignores its outcome. */
  notify<M extends Method>(method: M, params: Params<M>): void {
    if (this.#isOnline) this.#socket!.call(method, params).catch(() => undefined);
  }

  /** Tests the connection, or if there is none, cuts the wait before the next attempt short. */
  wake(): void {
    this.probe();
    this.#pause.abort();
  }

  /** Drops the socket unless the server answers: a dead one can look open for many minutes. */
  probe(): void {
    const socket = this.#socket;
    if (!socket || !this.#isOnline) return;
    const heardAt = socket.lastHeardAt;
    this.tasks
      .run({ timeoutMs: this.settings.timeoutMs }, (signal) => socket.call("ping", {}, signal))
      .catch(() => {
        if (socket.lastHeardAt === heardAt) socket.close(failure("DISCONNECTED", "The server stopped answering."));
      });
  }

  /** Sets the clock as closely as the network allows. It calls `renewToken`, because that answer holds the time. */
  async refineClock(): Promise<void> {
    const { clock, credentials } = this.settings;
    const sample = async (signal: AbortSignal) => {
      const token = await credentials.token();
      for (let taken = 0; taken < CLOCK_SAMPLES && this.#isOnline; taken++)
        clock.refine((await this.#socket!.call("renewToken", { token }, signal)).serverTime);
    };
    // If this fails, the time from `hello` will do.
    await this.tasks.run({ timeoutMs: this.settings.timeoutMs }, sample).catch(() => undefined);
  }

  close(error: TidingsError): void {
    this.#isOnline = false;
    this.#socket?.close((this.error = error));
  }

  async run(): Promise<void> {
    let failures = 0;
    while (!this.tasks.ended) {
      let error;
      try {
        const socket = await this.tasks.run({ timeoutMs: this.settings.timeoutMs }, (signal) => this.#open(signal));
        const openedAt = performance.now();
        this.#invalidTokens = 0;
        error = await this.#serve(socket);
        if (performance.now() - openedAt > STABLE_MS) failures = 0;
      } catch (thrown) {
        error = asTidingsError(thrown);
      }
      this.close(error);

      if (isTokenRefusal(error)) this.settings.credentials.handleRefusal(error);
      if (!this.#mayReconnectAfter(error)) return this.settings.onFatal(error);
      this.settings.onLost(error);
      await this.#pauseBeforeReconnect(error, failures++);
    }
  }

  /** Asks for no more than the server's largest page. Any page may be shorter than its `limit`, so callers go on as usual. */
  #withinPage<Request>(params: Request): Request {
    const limit = (params as { limit?: number } | undefined)?.limit ?? 0;
    return limit > this.#maxPageItems ? { ...params, limit: this.#maxPageItems } : params;
  }

  /** A call that gets no answer may mean a dead socket, so this also tests the socket. */
  #explainTimeout(): TidingsError | undefined {
    this.probe();
    return this.error;
  }

  #mayReconnectAfter(error: TidingsError): boolean {
    if (isRetryable(error)) return true;
    if (!isTokenRefusal(error)) return error.status === "INTERNAL" || error.status === "RESOURCE_EXHAUSTED";
    // An expired token does not count: when fresh tokens are expired, a clock is wrong, and it may be corrected.
    if (error.reason === "TOKEN_INVALID") this.#invalidTokens++;
    return this.settings.credentials.canRenew && this.#invalidTokens < MAX_REFUSED_TOKENS;
  }

  async #pauseBeforeReconnect(error: TidingsError, failures: number): Promise<void> {
    const { reconnect } = this.settings;
    let leastMs = error.retryAfterMs ?? 0;
    // A token may be early only by the server's wrong clock, which may be corrected long before the time that it names.
    if (isTokenRefusal(error)) leastMs = Math.min(leastMs, reconnect.maxMs);
    // `wake` may cut the pause short, except for the part that a rate limit demands.
    const limitMs = limitWaitMs(error);
    if (limitMs > 0) await this.tasks.sleep(limitMs).catch(() => undefined);
    this.#pause = new AbortController();
    const restMs = leastMs - limitMs + backoffMs(reconnect, failures);
    await this.tasks.sleep(restMs, this.#pause.signal).catch(() => undefined);
  }

  async #open(signal: AbortSignal): Promise<Socket> {
    const token = await this.settings.credentials.token();
    const { platform, deviceId } = await this.settings.identifyDevice();
    const device = { platform, deviceId: this.settings.credentials.deviceId ?? deviceId };
    throwIfAborted(signal);
    const socket = new Socket(this.settings.url, this.settings.WebSocket, (packet) => this.settings.onPacket(packet));
    this.#socket = socket;
    const hello = await socket.call("hello", { token, ...device, acks: true }, signal);
    this.settings.clock.set(hello.serverTime);
    socket.maxFrameBytes = hello.maxFrameBytes;
    // A node of release 0.1.0 names no limit.
    this.#maxPageItems = hello.maxPageItems || Infinity;
    this.httpUrl = hello.httpUrl;
    this.error = undefined;
    this.#isOnline = true;
    this.settings.onHello(hello);
    return socket;
  }

  /** Keeps a signed-in socket alive and its token fresh. Returns why the socket closed. */
  async #serve(socket: Socket): Promise<TidingsError> {
    for (const resume of this.#waiting) resume();
    const serving = new AbortController();
    this.#keepAlive(socket, serving.signal).catch(() => undefined);
    if (this.settings.credentials.canRenew) this.#keepTokenFresh(socket, serving.signal).catch(() => undefined);
    return socket.closed.finally(() => serving.abort());
  }

  async #keepAlive(socket: Socket, signal: AbortSignal): Promise<void> {
    while (true) {
      await this.tasks.sleep(QUIET_MS, signal);
      if (performance.now() - socket.lastHeardAt >= QUIET_MS / 2) this.probe();
    }
  }

  async #keepTokenFresh(socket: Socket, signal: AbortSignal): Promise<void> {
    const { credentials, clock, timeoutMs } = this.settings;
    const renew = async (signal: AbortSignal) =>
      clock.set((await socket.call("renewToken", { token: await credentials.token() }, signal)).serverTime);
    let failures = 0;
    let limitMs = 0;
    while (true) {
      const dueMs = Math.max(MIN_RENEWAL_MS, credentials.renewInMs);
      const retryMs = Math.max(MIN_RENEWAL_MS, limitMs) + backoffMs(RETRY, failures);
      await this.tasks.sleep(failures ? retryMs : dueMs, signal);
      try {
        await this.tasks.run({ signal, timeoutMs }, renew);
        failures = 0;
      } catch (thrown) {
        const error = asTidingsError(thrown);
        if (error.reason === "USER_CHANGED") socket.close(error);
        if (error.status === "UNAUTHENTICATED") credentials.handleRefusal(error);
        limitMs = limitWaitMs(error);
        failures++;
      }
    }
  }

  async #retry<T>(work: (signal: AbortSignal) => Promise<T>, signal: AbortSignal, deadline = Infinity): Promise<T> {
    let failures = 0;
    while (true) {
      while (!this.#isOnline) await this.#nextHello(signal);
      try {
        return await work(signal);
      } catch (thrown) {
        const error = asTidingsError(thrown);
        if (signal.aborted || !isRetryable(error)) throw error;
        // A limit that outlasts the call is passed on now, because a time-out would not say how long to wait.
        const limitMs = limitWaitMs(error);
        if (limitMs > 0 && performance.now() + limitMs > deadline) throw error;
        const delayMs = error.reason === "DISCONNECTED" ? 0 : (error.retryAfterMs ?? 0) + backoffMs(RETRY, failures++);
        await this.tasks.sleep(delayMs, signal);
      }
    }
  }

  async #nextHello(signal: AbortSignal): Promise<void> {
    let resume!: () => void;
    const hello = new Promise<void>((resolve) => this.#waiting.add((resume = resolve)));
    await abortable(hello, signal).finally(() => this.#waiting.delete(resume));
  }
}
