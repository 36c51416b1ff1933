// What logic's `getTraffic` and `getHealth` answer, in a cluster and in standalone.
import type { Redis } from "ioredis";
import { LRUCache } from "lru-cache";
import type { Registry } from "prom-client";
import { TIERS, type Cluster } from "../common/cluster/cluster.js";
import { Dependencies } from "../common/dependencies.js";
import { Refusal } from "../common/errors.js";
import type { Monitor } from "../logic/core/core.js";
import type { Database } from "../logic/database/database.js";
import type { Health } from "../proto/gen/tidings/v1/overview.js";
import { readReport, reportInRedis } from "./dependency-reports.js";
import { diagnoseCluster, diagnoseStandalone, Diagnosis, type ClusterSettings } from "./diagnosis.js";
import { keepSampling, readTraffic, samplesInMemory, samplesInRedis } from "./traffic.js";

/** A diagnosis connects to every service, so all who ask within this time share one. */
const DIAGNOSIS_KEPT_MS = 5000;

function sharedHealth(diagnose: (diagnosis: Diagnosis) => Promise<void>): () => Promise<Health> {
  const cache = new LRUCache<"health", Health>({
    max: 1,
    ttl: DIAGNOSIS_KEPT_MS,
    async fetchMethod() {
      const diagnosis = new Diagnosis();
      await diagnose(diagnosis);
      return { problems: diagnosis.problems, checkedAt: Date.now() };
    },
  });
  return () => cache.forceFetch("health");
}

export function clusterMonitor(settings: ClusterSettings, database: Database, redis: Redis, cluster: Cluster): Monitor {
  const store = samplesInRedis(redis, settings.namespace);
  const nodes = () =>
    TIERS.flatMap((tier) => cluster.nodes(tier).toSorted((a, b) => a.address.localeCompare(b.address)));
  return {
    traffic: (after) =>
      readTraffic(store, nodes(), after).catch(() => {
        throw new Refusal("UNAVAILABLE", "The traffic cannot be read, because Redis does not answer.");
      }),
    async dependencies() {
      const reports = nodes().map(({ address }) => readReport(reportInRedis(redis, settings.namespace, address)));
      const states = await Promise.all(reports).catch(() => {
        throw new Refusal("UNAVAILABLE", "The nodes' reports cannot be read, because Redis does not answer.");
      });
      return states.flat();
    },
    health: sharedHealth((diagnosis) => diagnoseCluster(diagnosis, settings, database, () => Promise.resolve(redis))),
  };
}

export function standaloneMonitor(address: string, database: Database, metrics: Registry): Monitor {
  const store = samplesInMemory();
  const node = { tier: "standalone", address };
  keepSampling(metrics, node, store);
  const readStates = () => Promise.resolve(Dependencies.of(metrics).states);
  return {
    traffic: (after) => readTraffic(store, [node], after),
    dependencies: readStates,
    health: sharedHealth((diagnosis) => diagnoseStandalone(diagnosis, database, readStates)),
  };
}
