// What a feature can add to the logic tier. docs/contributing/extending.md shows how to write one.
import type { Server } from "@grpc/grpc-js";
import type { FastifyInstance } from "fastify";
import type { z } from "zod";
import type { Qualified } from "../../common/ids.js";
import type { UserExport } from "../../proto/gen/tidings/v1/sync.js";
import type { RefusalListener } from "../auth/refused-call.js";
import type { DeliveriesHook } from "../core/outbox/outbox.js";
import type { Overlay } from "../core/reader/history.js";
import type { ContentHook } from "../core/writer/content-change.js";
import type { Db } from "../database/database.js";
import type { Handler } from "./handler.js";
import type { Route } from "./route.js";

/** The parts that need no running server, so that commands such as `import` can use them too. */
export interface Feature {
  /** Environment variables. */
  settings?: z.ZodRawShape;
  /** Each app's settings, in the apps file. */
  appSettings?: z.ZodRawShape;
  onContentChange?: ContentHook;
  /** Retention is about to delete a conversation's events up to `throughSeq`, in the transaction `db`. */
  onPrune?: (db: Db, conversation: number, throughSeq: number) => Promise<void>;
  /** Takes the services that it needs from the core, and what it needs from other features. */
  create(deps: never, others: never): FeatureInstance;
}

/** Work that every logic node repeats for as long as it runs. */
export interface Job {
  /** For the log, which says "could not <name>". */
  name: string;
  pauseMs: number;
  run(): Promise<unknown>;
}

export interface FeatureInstance {
  handlers?: Handler[];
  /** Gets every feature's handlers, and returns each as it is or with a step before it. A later feature's comes first. */
  wrapHandler?: (handler: Handler) => Handler;
  jobs?: Job[];
  routes?: Route[];
  /** Adds what is not a method to the gRPC port. */
  addGrpcServices?: (grpc: Server) => void;
  /** Adds what is not a method to the admin port. */
  addAdminRoutes?: (port: FastifyInstance) => void;
  /** Runs once the database can be used, before the tier is ready. */
  start?: () => Promise<unknown>;
  /** Runs after the tier's last call. The writer can still be used. */
  stop?: () => Promise<unknown>;
  /** Deletes a user's rows in the feature's tables. It must be safe to run again. */
  eraseUser?: (user: Qualified) => Promise<unknown>;
  /** The feature's part of `Admin.exportUser`. */
  exportUser?: (user: Qualified) => Promise<Partial<UserExport>>;
  /** Retention cannot delete these events, because the disk is full. Deletes what they keep outside the database. */
  makeRoom?: (conversation: number, afterSeq: number, throughSeq: number) => Promise<void>;
  onDeliveries?: DeliveriesHook;
  onRefusal?: RefusalListener;
  overlay?: Overlay;
}
