import { once } from "node:events";
import { WebSocket } from "ws";
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import { Deployment, type Plan } from "../../../stack/deployment.js";
import { fromVariables, Services } from "../../../stack/services.js";
import { NODE_TUNING } from "../../target.js";
import { processesOf } from "../../targets/tidings/target.js";

interface Packet {
  id?: number;
  result?: unknown;
  error?: unknown;
  method?: string;
  params?: Event;
}

/** A user on a JSON-RPC socket. */
export class User {
  onEvent?: (event: Event) => void;
  /** The size of the last frame that came. */
  frameBytes = 0;
  private readonly pending = new Map<number, (packet: Packet) => void>();
  private lastId = 0;

  constructor(readonly socket: WebSocket) {
    socket.on("message", (data: Buffer) => {
      this.frameBytes = data.length;
      for (const packet of [JSON.parse(data.toString()) as Packet | Packet[]].flat()) {
        if (packet.method === "event") this.onEvent?.(packet.params!);
        else if (packet.id) this.pending.get(packet.id)!(packet);
      }
    });
    socket.on("close", () => this.pending.forEach((settle) => settle({ error: "the socket closed" })));
  }

  async call<Result>(method: string, params: object): Promise<Result> {
    const id = ++this.lastId;
    this.socket.send(JSON.stringify({ jsonrpc: "2.0", id, method, params }));
    const { result, error } = await new Promise<Packet>((resolve) => this.pending.set(id, resolve));
    this.pending.delete(id);
    if (error) throw new Error(`${method} failed: ${JSON.stringify(error)}`);
    return result as Result;
  }
}

/** By default a cluster of one process for each tier, with the default settings but for the rate limit. */
export class Installation extends Deployment {
  readonly closers: (() => void)[] = [];
  /** The tiers, and the services if they are its own. */
  processes: { name: string; pid: number }[] = [];

  admin<Result = { conversationId: string }>(method: string, params: object): Promise<Result> {
    return this.post(`admin/${method}`, params, {});
  }

  /** The backend calls `Chat` as a user. */
  as<Result = { conversationId: string }>(userId: string, method: string, params: object): Promise<Result> {
    return this.post(`chat/${method}`, params, { "tidings-user": userId });
  }

  async signIn(userId: string, hello: object = {}): Promise<User> {
    const user = new User(new WebSocket(this.tier("connect")[0]!.wsUrl));
    this.closers.push(() => user.socket.terminate());
    await once(user.socket, "open");
    await user.call("hello", { token: this.token(userId), ...hello });
    return user;
  }

  private async post<Result>(path: string, params: object, headers: Record<string, string>): Promise<Result> {
    const response = await fetch(`${this.tier("logic")[0]!.adminUrl}/v1/${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${this.apps.default!.apiKey}`, ...headers },
      body: JSON.stringify(params),
    });
    if (!response.ok) throw new Error(`${path} failed: ${await response.text()}`);
    return (await response.json()) as Result;
  }
}

export interface InstallationOptions extends Pick<Plan, "env" | "apps"> {
  isStandalone?: boolean;
  before?: (tidings: Installation) => Promise<void>;
}

/** A small run uses the services that the environment names, if it does. */
export async function withInstallation(
  small: boolean,
  work: (tidings: Installation) => Promise<void>,
  { isStandalone, env, apps, before }: InstallationOptions = {},
): Promise<void> {
  const named = small && !isStandalone ? fromVariables() : undefined;
  const services = named || isStandalone ? undefined : await Services.start();
  const tidings = new Installation({
    services: named ?? services?.urls,
    env: { TIDINGS_RATE_LIMIT: 0, ...env },
    apps,
    nodeArgs: () => NODE_TUNING,
  });
  tidings.env.TIDINGS_ATTACHMENTS_DIR = tidings.scratch.file("attachments");
  try {
    await before?.(tidings);
    await tidings.start();
    tidings.processes = processesOf(tidings, services);
    await work(tidings);
  } finally {
    process.stderr.write(tidings.takeComplaints());
    for (const close of tidings.closers) close();
    await tidings.remove();
    await services?.remove();
  }
}

/** Prints a figure, beside the target that it should stay under. */
export function show(what: string, value: number, unit: string, target?: number): void {
  const figure = (number: number) => `${number.toLocaleString("en-US", { maximumSignificantDigits: 3 })} ${unit}`;
  const verdict = target === undefined ? "" : `target under ${figure(target)}: ${value < target ? "met" : "MISSED"}`;
  console.log(`  ${what.padEnd(46)}${figure(value).padEnd(16)}${verdict}`.trimEnd());
}
