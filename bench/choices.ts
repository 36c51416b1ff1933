import { readdirSync } from "node:fs";
import type { Target, TargetOptions } from "./target.js";
import { hasEjabberd, startEjabberd } from "./targets/ejabberd/target.js";
import { hasNats, startNats } from "./targets/nats/target.js";
import { startSocketIo } from "./targets/socketio/target.js";
import { startTidings } from "./targets/tidings/target.js";
import { hasWukongim, startWukongim } from "./targets/wukongim/target.js";

export const TARGETS: Record<string, (options: TargetOptions) => Promise<Target>> = {
  cluster: (options) => startTidings("cluster", options),
  standalone: (options) => startTidings("standalone", options),
  wukongim: startWukongim,
  socketio: startSocketIo,
  ejabberd: startEjabberd,
  nats: startNats,
};

/** The peers that this machine lacks, each with what it needs. */
export const MISSING_PEERS: Record<string, string> = {
  ...(!hasWukongim() && { wukongim: "wukongim 2.2 on PATH" }),
  ...(!hasEjabberd() && { ejabberd: "Debian's packages ejabberd and erlang-p1-mysql" }),
  ...(!hasNats() && { nats: "nats-server 2.10 or later on PATH" }),
};

interface Feature {
  /** Starts what it needs, prints its figures beside their targets, and throws on a wrong result. */
  run(options: { small: boolean }): Promise<void>;
}

/** Every file directly in features/ is a benchmark of one feature. */
export const FEATURES = readdirSync(new URL(".", import.meta.url), { recursive: true, encoding: "utf8" })
  .flatMap((path) => /^features\/([^/]+)\.js$/.exec(path)?.[1] ?? [])
  .sort();

export async function runFeature(name: string, options: { small: boolean }): Promise<void> {
  await ((await import(`./features/${name}.js`)) as Feature).run(options);
}
