import { fileURLToPath } from "node:url";
import type { Command, Env } from "./child.js";
import { Daemon } from "./daemon.js";
import { claimPort, LOOPBACK } from "./ports.js";

/** The checkout, whether this file runs from stack/ (under jest) or from dist/stack/. */
export const ROOT = fileURLToPath(new URL("..", import.meta.url)).replace(/dist\/$/, "");
export const TIDINGS = `${ROOT}dist/cli/main.js`;

const PROBE_TIMEOUT_MS = 5000;

export type Role = "dev" | "standalone" | "connect" | "logic" | "push";

export interface NodeOptions {
  role: Role;
  name: string;
  logFile: string;
  /** Read at every start, so a test may change it before a restart. */
  env: Env;
  /** For Node itself, such as `--cpu-prof`. */
  nodeArgs?: string[];
  /** A command that runs Node in its own place, such as `nsenter` with its options. */
  wrapper?: string[];
  /** The script to run in place of this checkout's `tidings`. */
  program?: string;
  /** All nodes of its cluster. */
  cluster?: readonly TidingsNode[];
}

/** What `/readyz` says of the cluster. Standalone and release 0.1.0 say nothing. */
interface ClusterView {
  self?: { incarnation: string };
  nodes?: { incarnation: string }[];
}

/** One `tidings` process. It has all four ports, and listens on those that its role uses. */
export class TidingsNode extends Daemon {
  readonly role: Role;
  readonly name: string;
  readonly env: Env;
  /** Read at every start, so a test may change the release before a restart. */
  program: string;

  private constructor(
    private readonly options: NodeOptions,
    readonly ports: { ws: number; http: number; grpc: number; admin: number },
  ) {
    super();
    ({ role: this.role, name: this.name, env: this.env, program: this.program = TIDINGS } = options);
  }

  static async create(options: NodeOptions): Promise<TidingsNode> {
    const [ws, http, grpc, admin] = await Promise.all([claimPort(), claimPort(), claimPort(), claimPort()]);
    return new TidingsNode(options, { ws, http, grpc, admin });
  }

  get wsUrl(): string {
    return `ws://${LOOPBACK}:${this.ports.ws}/ws`;
  }

  get httpUrl(): string {
    return `http://${LOOPBACK}:${this.ports.http}`;
  }

  get grpcAddress(): string {
    return `${LOOPBACK}:${this.ports.grpc}`;
  }

  get adminUrl(): string {
    return `http://${LOOPBACK}:${this.ports.admin}`;
  }

  /** The lines of its output that are JSON. */
  get logs(): Record<string, unknown>[] {
    return (this.output.match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line) as Record<string, unknown>);
  }

  /** The sum of a metric's samples whose line contains `label`. */
  async metric(name: string, label = ""): Promise<number> {
    const lines = (await (await fetch(`${this.adminUrl}/metrics`)).text()).split("\n");
    const samples = lines.filter((line) => line.split(/[{ ]/)[0] === name && line.includes(label));
    return samples.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  }

  /**
   * Also waits until this node and every other that is serving know each other. Until then they disagree on who owns a
   * conversation or a queue.
   */
  override async ready(): Promise<void> {
    await super.ready();
    await this.satisfies(async () => {
      const own = await this.readyz();
      for (const other of this.options.cluster ?? []) {
        if (!other.serving) continue;
        const theirs = await other.readyz();
        if (misses(own, theirs) || misses(theirs, own)) throw new Error(`it and ${other.name} do not know each other`);
      }
    });
  }

  protected command(): Command {
    const { role, logFile, nodeArgs = [], wrapper = [] } = this.options;
    const ports = Object.entries(this.ports).map(
      ([name, port]) => [`TIDINGS_${name.toUpperCase()}_PORT`, port] as const,
    );
    const env = { ...Object.fromEntries(ports), ...this.env };
    const [first, ...args] = [...wrapper, process.execPath, "--enable-source-maps", ...nodeArgs, this.program, role];
    return { program: first, args, env, logFile };
  }

  protected async probe(): Promise<void> {
    const { ready, ...rest } = await this.readyz();
    if (!ready) throw new Error(`/readyz says that it is not ready: ${JSON.stringify(rest)}`);
  }

  private async readyz(): Promise<ClusterView & { ready: boolean }> {
    const response = await fetch(`${this.adminUrl}/readyz`, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
    return (await response.json()) as ClusterView & { ready: boolean };
  }
}

const misses = ({ nodes }: ClusterView, { self }: ClusterView) =>
  self && nodes?.every(({ incarnation }) => incarnation !== self.incarnation);
