import { randomBytes } from "node:crypto";
import { Counter, Gauge, type Registry } from "prom-client";
import { REPORT_PAUSE_MS } from "../common/activity.js";
import type { Tier } from "../common/http/admin-port.js";
import type { Cluster } from "../common/cluster/cluster.js";
import type { Accept, Dial } from "../common/cluster/links.js";
import { Router } from "../common/cluster/router.js";
import type { Logger } from "../common/logger.js";
import { REVOCATION_POLL_MS, type Presence } from "../common/presence/presence.js";
import { listening } from "../common/config/settings.js";
import { readPublicTls } from "../common/config/tls.js";
import { waitForDrain, schedule, type Stoppable } from "../common/async/async.js";
import type { AnswerBatch, CallBatch, Confirmation, WriteBatch } from "../proto/gen/tidings/internal/v1/tiers.js";
import { Acks } from "./delivery/acks.js";
import { PresencePublisher } from "./presence/presence-publisher.js";
import { ActivityReporter } from "./sessions/activity-reporter.js";
import { Buckets } from "./sessions/buckets.js";
import { RpcDispatcher } from "./calls/rpc-dispatcher.js";
import { DeliveredMarks, MARKS_PAUSE_MS } from "./delivery/delivered-marks.js";
import { GROUP_MARKS_PAUSE_MS, GroupMarkReporter } from "./delivery/group-marks.js";
import { LoginPolicyEnforcer } from "./presence/login-policy.js";
import { LobbyReports } from "./presence/lobby-reports.js";
import { Logins } from "./calls/logins.js";
import { UserLimits } from "./calls/user-limits.js";
import { PendingAckStore } from "./delivery/pending-ack-store.js";
import { Resyncs } from "./delivery/resyncs.js";
import { Revocations } from "./sessions/revocations.js";
import { Session, SessionHost } from "./sessions/session.js";
import type { ConnectSettings } from "./settings.js";
import { PresenceReporter } from "./presence/presence-reporter.js";
import type { SocketHandlers } from "./transport/socket.js";
import { loadUws } from "./transport/uws.js";
import { listenWithWs } from "./transport/ws.js";
import { Subscriptions } from "./sessions/subscriptions.js";
import { DeliveryDispatcher } from "./delivery/delivery-dispatcher.js";

const JOB_PAUSE_MS = 500;
/** The pause of jobs whose result a user is waiting for, such as a friend coming online. */
const FAST_JOB_PAUSE_MS = 200;

export interface ConnectParts {
  settings: ConnectSettings;
  cluster: Cluster;
  presence: Presence;
  dialLogic: Dial<CallBatch, AnswerBatch>;
  metrics: Registry;
  log: Logger;
}

/** The tier that holds the sockets. */
export function createConnect({ settings, cluster, presence, dialLogic, metrics, log }: ConnectParts) {
  // Check the certificate now, so that a bad one stops the start with its setting's name, whichever library is used.
  readPublicTls(settings);
  const router = new Router(cluster, dialLogic, log);
  const buckets = new Buckets();
  const loginPolicy = new LoginPolicyEnforcer(settings.maxDevices, presence, cluster, buckets);
  const reporter = new PresenceReporter(router, cluster, buckets);
  const publisher = new PresencePublisher(presence, cluster, buckets, reporter, (users, remoteSessions) =>
    loginPolicy.enforceSoon(users, remoteSessions),
  );
  const revocations = new Revocations(router, buckets);
  const marks = new DeliveredMarks(router);
  const groupMarks = new GroupMarkReporter(router);
  const activity = new ActivityReporter(router);
  const ackStore = new PendingAckStore(router, cluster);
  const acks = new Acks(settings.ackTimeoutMs, router, marks, ackStore, groupMarks);
  const reports = new LobbyReports(presence, cluster, buckets);
  const subscriptions = new Subscriptions(router, buckets, (topic) => reports.touch(topic));
  const resyncs = new Resyncs(buckets, subscriptions);
  const deliveries = new DeliveryDispatcher(buckets, subscriptions, resyncs, reports, acks);
  const limits = new UserLimits(settings);
  const logins = new Logins(settings, { router, buckets, publisher, loginPolicy, revocations, acks, limits, activity });
  const registers = [metrics];
  const refusals = new Counter({
    name: "tidings_connect_refusals_total",
    help: "Calls that were refused without reaching logic, by reason.",
    labelNames: ["reason"],
    registers,
  });
  const rpc = new RpcDispatcher(settings, router, logins, subscriptions, acks, limits, activity, refusals, log);

  const closes = new Counter({
    name: "tidings_connect_closes_total",
    help: "Connections ended, by reason.",
    labelNames: ["reason"],
    registers,
  });
  new Gauge({
    name: "tidings_connect_sessions",
    help: "Signed-in connections.",
    registers,
    collect() {
      this.set(buckets.sessionCount);
    },
  });

  const host = new SessionHost(settings.maxUnsentBytes, (session, reason) => {
    closes.inc({ reason: reason ?? "GONE" });
    rpc.closed(session);
    subscriptions.closed(session);
    logins.closed(session, reason);
  });
  const idPrefix = randomBytes(6).toString("base64url");
  let sessionsOpened = 0;
  const handlers: SocketHandlers<Session> = {
    opened(socket, speaksBinary) {
      const session = new Session(idPrefix + (sessionsOpened++).toString(36), speaksBinary, socket, host);
      logins.opened(session);
      return session;
    },
    received: (session, frame, isBinary) => rpc.receive(session, frame, isBinary),
    closed: (session) => session.ended(),
  };

  const acceptWrites: Accept<WriteBatch, Confirmation> = (confirm) => (batch) => {
    for (const write of batch.writes) deliveries.apply(write);
    if (!batch.skipConfirmation) confirm({});
    if (!batch.saveAcks) return;
    host.unflushed.flush();
    // If saving fails, push gets no answer, and sends offline notifications for these messages.
    ackStore.save().then(
      () => confirm({ acksSaved: true }),
      () => undefined,
    );
  };

  let stopListening: (() => void) | undefined;
  const jobs: Stoppable[] = [];

  async function sendLastReports(): Promise<void> {
    await Promise.all([publisher.publishSoon(), ...jobs.map((job) => job.stop())]);
    await Promise.allSettled([
      acks.report(),
      marks.reportAll(),
      groupMarks.reportAll(),
      reporter.report(),
      activity.report(),
    ]);
    await ackStore.refresh().catch(() => undefined);
  }

  const tier: Tier = {
    async start() {
      router.start();
      await cluster.join();
      // After a rejoin anything may have been missed. Announce all sessions again, and only then tell them to resync.
      cluster.on("rejoined", () => {
        reports.touchAll();
        void publisher.announceAll().then(() => resyncs.resyncAll());
      });
      await publisher.announceAll();
      const uws = settings.socketLibrary === "auto" ? loadUws() : undefined;
      const { name, listen } = uws ?? { name: "ws", listen: listenWithWs };
      stopListening = await listening("wsPort", settings.wsPort, listen(settings, handlers));
      log.info({ port: settings.wsPort, library: name }, "serving WebSocket");
      jobs.push(
        schedule("close overdue sessions", JOB_PAUSE_MS, log, () => logins.closeOverdue()),
        schedule("report on lobbies", JOB_PAUSE_MS, log, () => reports.report()),
        schedule("follow sign-outs and bans", REVOCATION_POLL_MS, log, () => revocations.poll()),
        schedule("look for displaced sessions", FAST_JOB_PAUSE_MS, log, async () => {
          for (const user of await loginPolicy.takeKickRequests()) void publisher.announce(user);
        }),
        schedule("report presence updates", FAST_JOB_PAUSE_MS, log, () => reporter.report()),
        schedule("report delivered marks", MARKS_PAUSE_MS, log, () => marks.report()),
        schedule("report groups' delivered marks", GROUP_MARKS_PAUSE_MS, log, () => groupMarks.report()),
        schedule("report users' activity", REPORT_PAUSE_MS, log, () => activity.report()),
        schedule("time acknowledgements out", JOB_PAUSE_MS, log, () => acks.expire()),
        schedule("report missing acknowledgements", FAST_JOB_PAUSE_MS, log, () => acks.report()),
        schedule("store pending acknowledgements", FAST_JOB_PAUSE_MS, log, () => ackStore.refresh()),
      );
    },

    async stop() {
      stopListening?.();
      await logins.closeGradually();
      rpc.isDraining = true;
      await waitForDrain(() => router.unanswered);
      logins.closeAll();
      // The last reports need logic, which may be stopping too, so the wait for them is limited.
      let unfinished = 1;
      void sendLastReports().then(() => unfinished--);
      await waitForDrain(() => unfinished);
      router.stop();
      await cluster.leave();
    },
  };
  return { ...tier, router, acceptWrites };
}
