import { once } from "node:events";
import { type ClientOptions, WebSocket } from "ws";
import { Caller, CallError } from "./caller.js";
import { decode, encode, findMethod, withoutNulls } from "./schema.js";
import { show, until, WAIT_MS } from "./wait.js";

export const PROTOCOLS = ["json", "binary"] as const;
export type Protocol = (typeof PROTOCOLS)[number];

const SERVICES = ["tidings.v1.Session", "tidings.v1.Chat"];

/** A bare WebSocket client that records what arrives. It never reconnects, retries, syncs or drops a repeat. */
export class SocketClient extends Caller {
  /** The result of `hello`, when the server's `connect` made this client. */
  session: any;
  /** Every notification, in the order of arrival. */
  readonly notifications: { method: string; params: any }[] = [];
  /** Replies that answer no `call`, such as those to frames sent on `socket` itself. */
  readonly strayReplies: any[] = [];
  closure?: { code: number; reason: string };
  private readonly pending = new Map<number, (reply: any) => void>();
  private lastId = 1_000_000; // clear of the ids in hand-made frames

  private constructor(
    readonly socket: WebSocket,
    readonly protocol: Protocol,
  ) {
    super();
    socket.on("message", (data: Buffer) => (protocol === "json" ? this.readJson(data) : this.readBinary(data)));
    socket.on("error", () => undefined); // "close" follows
    socket.on("close", (code, reason) => {
      this.closure = { code, reason: reason.toString() };
      for (const settle of this.pending.values()) settle(undefined);
    });
  }

  static async open(url: string, protocol: Protocol = "json", options?: ClientOptions): Promise<SocketClient> {
    const client = new SocketClient(
      new WebSocket(url, protocol === "json" ? [] : ["tidings.proto"], options),
      protocol,
    );
    await once(client.socket, "open");
    return client;
  }

  async call(method: string, params: object = {}): Promise<any> {
    const id = ++this.lastId;
    const definition = findMethod(SERVICES, method);
    this.socket.send(
      this.protocol === "json"
        ? JSON.stringify({ jsonrpc: "2.0", id, method, params })
        : encode("tidings.v1.ClientFrame", { calls: [{ id, method, params: definition?.requestSerialize(params) }] }),
    );
    const reply = await this.replyTo(id);
    if (!reply) {
      const cause = this.closure ? `the socket closed with ${show(this.closure)}` : `${WAIT_MS} ms passed`;
      throw new Error(`No reply to ${method} ${show(params)}: ${cause}.`);
    }
    if (reply.error) throw new CallError(reply.error.data ?? reply.error, reply.error.code);
    if (this.protocol === "json") return reply.result;
    return withoutNulls(definition!.responseDeserialize(Buffer.from(reply.result, "base64")));
  }

  /** The params of the notifications of one kind so far, such as `resync`. */
  received(method: string): any[] {
    return this.notifications.filter((each) => each.method === method).map(({ params }) => params);
  }

  /** The events so far, of one conversation or of all. */
  events(conversationId?: string): any[] {
    return this.received("event").filter((event) => !conversationId || event.conversationId === conversationId);
  }

  /** Waits for a notification that matches, which may have arrived already, and gives its params. */
  waitFor(method: string, matches: (params: any) => unknown = () => true): Promise<any> {
    return this.until(`${method} ${String(matches)}`, () => this.received(method).find(matches));
  }

  /** Waits for the event that a `send` answered with. */
  waitForEvent({ conversationId, seq }: { conversationId: string; seq: number }): Promise<any> {
    return this.until(`event ${seq} of ${conversationId}`, () =>
      this.events(conversationId).find((event) => event.seq === seq),
    );
  }

  waitForText(text: string): Promise<any> {
    return this.until(`the text ${show(text)}`, () => this.events().find(({ message }) => message?.text === text));
  }

  waitForClose(): Promise<{ code: number; reason: string }> {
    return this.until("the socket to close", () => this.closure);
  }

  /** Sends a hand-made frame, and gives the reply as it came: JSON-RPC's object or array, or a `Reply`. */
  exchange(frame: string | Buffer): Promise<any> {
    const count = this.strayReplies.length;
    this.socket.send(frame);
    return this.until(`a reply to ${show(frame)}`, () => this.strayReplies[count]);
  }

  async close(): Promise<void> {
    this.socket.close();
    await this.waitForClose();
  }

  private until<T>(what: string, find: () => T): Promise<NonNullable<T>> {
    return until(what, find, () => ({
      closure: this.closure,
      count: this.notifications.length,
      latest: this.notifications.slice(-5),
    }));
  }

  /** Resolves with nothing if no reply comes. */
  private replyTo(id: number): Promise<any> {
    if (this.closure) return Promise.resolve();
    return new Promise((resolve) => {
      const settle = (reply?: unknown) => {
        clearTimeout(timer);
        this.pending.delete(id);
        resolve(reply);
      };
      const timer = setTimeout(settle, WAIT_MS);
      this.pending.set(id, settle);
    });
  }

  private readJson(data: Buffer): void {
    const frame = JSON.parse(data.toString());
    const items: any[] = [frame].flat();
    const stray = items.filter((item) => !item.method && !this.pending.has(item.id));
    if (stray.length > 0) this.strayReplies.push(Array.isArray(frame) ? stray : frame);
    for (const item of items) {
      if (item.method) this.notifications.push({ method: item.method, params: item.params ?? {} });
      else this.pending.get(item.id)?.(item);
    }
  }

  private readBinary(data: Buffer): void {
    for (const packet of decode("tidings.v1.ServerFrame", data).packets) {
      const [method, params] = Object.entries<any>(packet)[0]!;
      if (method !== "reply") this.notifications.push({ method, params });
      else if (this.pending.has(params.id)) this.pending.get(params.id)!(params);
      else this.strayReplies.push(params);
    }
  }
}
