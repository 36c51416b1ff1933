import type { Registry } from "prom-client";
import type { Bus } from "../../common/bus/bus.js";
import type { SteadyClock } from "../../common/clock.js";
import type { Cluster } from "../../common/cluster/cluster.js";
import type { Router } from "../../common/cluster/router.js";
import type { DependencyState } from "../../common/dependencies.js";
import type { Qualified } from "../../common/ids.js";
import type { Logger } from "../../common/logger.js";
import type { Presence } from "../../common/presence/presence.js";
import type { Health, Traffic } from "../../proto/gen/tidings/v1/overview.js";
import type { UserExport } from "../../proto/gen/tidings/v1/sync.js";
import type { Apps } from "../auth/apps.js";
import type { Credentials } from "../auth/credentials.js";
import type { Database, Db } from "../database/database.js";
import type { Installation } from "../database/migrate.js";
import type { Limits } from "./model/limits.js";
import type { Outbox } from "./outbox/outbox.js";
import type { Transact } from "./outbox/transaction.js";
import type { ConversationReader } from "./reader/conversation-reader.js";
import type { History } from "./reader/history.js";
import type { LogicSettings } from "./settings.js";
import type { Writer } from "./writer/writer.js";

/** What features can ask of all other features, without knowing them. */
export interface Hooks {
  eraseUser(user: Qualified): Promise<void>;
  exportUser(user: Qualified): Promise<Partial<UserExport>>;
  prune(db: Db, conversation: number, throughSeq: number): Promise<void>;
  makeRoom(conversation: number, afterSeq: number, throughSeq: number): Promise<void>;
}

/** What the process knows of the whole installation. */
export interface Monitor {
  /** Has only the points after this time. */
  traffic(after: number): Promise<Traffic>;
  health(): Promise<Health>;
  /** What each node has seen of the outside services that it calls. */
  dependencies(): Promise<DependencyState[]>;
}

/** The services that features are built on. Each feature names those that it needs, and none changes them. */
export interface Core {
  readonly settings: LogicSettings;
  /** Standalone's data folder. A cluster has none. */
  readonly dataDir?: string;
  /** Where clients reach the HTTP port. */
  readonly httpUrl: string;
  /** Where operators reach the console's page. */
  readonly consoleUrl: string;
  /** Empty until the tier has started: read it in handlers, not while making them. */
  readonly installation: Installation;
  readonly apps: Apps;
  readonly limits: Limits;
  readonly credentials: Credentials;
  readonly database: Database;
  /** For every change to a conversation. */
  readonly writer: Writer;
  /** For changes that belong to no conversation. */
  readonly transact: Transact;
  readonly outbox: Outbox;
  readonly reader: ConversationReader;
  readonly history: History;
  /** Makes a call on whichever node owns its conversation. */
  readonly router: Router;
  readonly cluster: Cluster;
  readonly presence: Presence;
  readonly bus: Bus;
  readonly metrics: Registry;
  readonly monitor: Monitor;
  /** For deadlines after which something is closed or deleted. */
  readonly clock: SteadyClock;
  readonly log: Logger;
  readonly hooks: Hooks;
  /** Call it after deleting content outside the writer, so that no old copy stays in the database's files. */
  readonly scrub: () => void;
  /** Whether this node owns a conversation, or any other key that only one node should work on. */
  readonly owns: (key: string) => boolean;
}
