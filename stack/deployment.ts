import { randomBytes } from "node:crypto";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createSigner } from "fast-jwt";
import Sqlite from "libsql";
import { Child, type Env } from "./child.js";
import { Scratch } from "./leftovers.js";
import { queryOnce } from "./mysql.js";
import { type Role, TIDINGS, TidingsNode } from "./node.js";
import { type ServiceUrls, Share } from "./services.js";

const TOKEN_LIFE_S = 24 * 3600;
const COMMAND_TIMEOUT_MS = 60_000;
const SQLITE_BUSY_MS = 10_000;
const QUOTED_LOG_LINES = 12;
const QUOTED_LINE_CHARS = 1200;
const TIERS = ["logic", "connect", "push"] as const;

export type Tier = (typeof TIERS)[number];

export interface Plan {
  /** With services it is a cluster, without them one standalone process. */
  services?: ServiceUrls;
  /** How many processes each tier of a cluster has: one unless given. */
  nodes?: Partial<Record<Tier, number>>;
  /** Runs `tidings dev` in place of `tidings standalone`. */
  dev?: boolean;
  /** Settings for every process, by their full names. `undefined` removes one. */
  env?: Env;
  /** Each app's settings. Every app but `default` is given secrets here. */
  apps?: Record<string, object>;
  nodeArgs?: (name: string) => string[];
  /** A command that runs each process in its own place, such as `nsenter` with its options. */
  wrapper?: string[];
  /** The script to run in place of this checkout's `tidings`. */
  program?: string;
}

const newSecret = () => randomBytes(32).toString("base64url");
const newCredentials = () => ({ jwtSecret: newSecret(), apiKey: newSecret() });

/** A whole installation with fresh secrets and empty data. A standalone process is the one node of every tier. */
export class Deployment {
  readonly scratch = new Scratch();
  readonly nodes: TidingsNode[] = [];
  /** The secrets of each app. */
  readonly apps: Record<string, { jwtSecret: string; apiKey: string }> = { default: newCredentials() };
  readonly clusterSecret = newSecret();
  readonly dataDir = this.scratch.file("data");
  /** A cluster's part of the services. */
  readonly share?: Share;
  /** The settings that every process gets. */
  readonly env: Env;
  private readonly program: string;
  private readonly quoted = new Map<TidingsNode, number>();

  constructor(private readonly plan: Plan) {
    this.program = plan.program ?? TIDINGS;
    this.share = plan.services && new Share(plan.services);
    this.env = {
      ...(this.share?.env ?? { TIDINGS_DATA_DIR: this.dataDir }),
      TIDINGS_JWT_SECRET: this.apps.default!.jwtSecret,
      TIDINGS_API_KEY: this.apps.default!.apiKey,
      TIDINGS_CLUSTER_SECRET: this.clusterSecret,
      TIDINGS_APPS_FILE: plan.apps && this.writeAppsFile(plan.apps),
      ...plan.env,
    };
  }

  /** Makes the planned nodes, and starts nothing. */
  async prepare(): Promise<void> {
    if (!this.share) {
      await this.add(this.plan.dev ? "dev" : "standalone");
      return;
    }
    for (const tier of TIERS) {
      for (let made = 0; made < (this.plan.nodes?.[tier] ?? 1); made++) await this.add(tier);
    }
    for (const { env } of [this, ...this.nodes]) env.TIDINGS_PUBLIC_HTTP_URL ??= this.tier("logic")[0]?.httpUrl;
  }

  /** Starts every node at once, and waits until all are ready and know each other. */
  async start(): Promise<void> {
    if (this.nodes.length === 0) await this.prepare();
    await this.share?.create();
    await Promise.all(this.nodes.map((node) => node.start()));
  }

  /** Makes one more node, which the caller starts. */
  async add(role: Role, env: Env = {}): Promise<TidingsNode> {
    const name = this.share ? `${role}-${this.nodes.filter((node) => node.role === role).length}` : role;
    const logFile = this.scratch.file(`${name}.log`);
    const nodeArgs = this.plan.nodeArgs?.(name);
    const node = await TidingsNode.create({
      role,
      name,
      logFile,
      program: this.program,
      nodeArgs,
      wrapper: this.plan.wrapper,
      cluster: this.share && this.nodes,
      env: { ...this.env, ...env },
    });
    this.nodes.push(node);
    return node;
  }

  tier(tier: Tier): TidingsNode[] {
    return this.nodes.filter(({ role }) => !this.share || role === tier);
  }

  /** Signs a user token for the app that `claims` names. */
  token(userId: string, claims: { app?: string } & Record<string, unknown> = {}): string {
    const iat = Math.floor(Date.now() / 1000);
    const sign = createSigner({ key: this.apps[claims.app ?? "default"]!.jwtSecret });
    return sign({ sub: userId, iat, exp: iat + TOKEN_LIFE_S, ...claims });
  }

  /** Runs a `tidings` command to its end, with this installation's settings. */
  async run(args: string[], env: Env = {}): Promise<{ code: number | string; output: string }> {
    const logFile = this.scratch.file(`command-${randomBytes(4).toString("hex")}.log`);
    const [program, ...rest] = [...(this.plan.wrapper ?? []), process.execPath, this.program, ...args];
    const child = new Child({ program: program!, args: rest, env: { ...this.env, ...env }, logFile });
    const timer = setTimeout(() => child.signal("SIGKILL"), COMMAND_TIMEOUT_MS);
    return { code: await child.exited.finally(() => clearTimeout(timer)), output: child.output };
  }

  /** Runs a statement on the store itself, MySQL or SQLite, and gives its rows. */
  async sql<Row = Record<string, unknown>>(text: string, values: unknown[] = []): Promise<Row[]> {
    if (this.share) {
      const rows = await queryOnce(this.share.rootMysqlUrl, text, values);
      return Array.isArray(rows) ? (rows as Row[]) : [];
    }
    const database = this.openSqlite();
    try {
      return database.prepare(text).all(values) as Row[];
    } finally {
      database.close();
    }
  }

  /** A connection to a standalone process's database, which the caller closes. */
  openSqlite(): Sqlite.Database {
    const file = readdirSync(this.dataDir).find((name) => /\.(db|sqlite)$/.test(name));
    const database = new Sqlite(join(this.dataDir, file!));
    database.exec(`PRAGMA busy_timeout = ${SQLITE_BUSY_MS}`);
    return database;
  }

  /** How many rows a table has. */
  async count(table: string): Promise<number> {
    return Number((await this.sql(`SELECT COUNT(*) AS n FROM ${table}`))[0]!.n);
  }

  /** What the nodes wrote since the last time, other than their debug and info lines. */
  takeComplaints(): string {
    const complaints = this.nodes.flatMap((node) => {
      const { output } = node;
      const lines = output.slice(this.quoted.get(node)).split("\n");
      this.quoted.set(node, output.length);
      return lines
        .filter((line) => line && !/"level":(10|20|30|"trace"|"debug"|"info")/.test(line))
        .slice(-QUOTED_LOG_LINES)
        .map((line) => `${node.name}: ${line.slice(0, QUOTED_LINE_CHARS)}\n`);
    });
    return complaints.join("");
  }

  /** Kills every node and deletes the data. */
  async remove(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.kill()));
    await this.share?.remove();
    this.scratch.remove();
  }

  private writeAppsFile(apps: Record<string, object>): string {
    const entries = Object.entries(apps).map(([name, settings]) => {
      const credentials = name === "default" ? {} : (this.apps[name] = newCredentials());
      return [name, { ...credentials, ...settings }] as const;
    });
    const file = this.scratch.file("apps.json");
    writeFileSync(file, JSON.stringify(Object.fromEntries(entries)));
    return file;
  }
}
