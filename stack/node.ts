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
    const response = await fetch(`${this.adminUrl}/readyz`, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
    const text = await response.text();
    if (!response.ok) throw new Error(`/readyz answers ${response.status}: ${text}`);
  }
}
