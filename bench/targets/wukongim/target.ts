import { rmSync, writeFileSync } from "node:fs";
import { withDeadline } from "../../../common/async/async.js";
import { chunks } from "../../../common/collections.js";
import { claimPort, LOOPBACK } from "../../../stack/ports.js";
import { findOnPath } from "../../../stack/programs.js";
import { digitsOf } from "../../stamped-frame.js";
import { peerOf, type Address, type Target } from "../../target.js";
import { newGroupName, PeerStack } from "../peer-stack.js";
import { DEVICE_FLAG, GROUP, PERSON, WukongimClient } from "./client.js";

/** A user who has no main device online is also notified as if offline. */
const MAIN_DEVICE = 1;
const LOG_ERRORS = 4;
const CALLS_AT_ONCE = 50;
const PATIENCE_MS = 1000;
const MAX_TRIES = 10;

interface Where {
  port: number;
  apiPort: number;
}

export const hasWukongim = () => findOnPath("wukongim") !== undefined;

async function call(apiPort: number, path: string, body?: object): Promise<unknown> {
  const response = await fetch(
    `http://${LOOPBACK}:${apiPort}${path}`,
    body && { method: "POST", body: JSON.stringify(body) },
  );
  if (!response.ok) throw new Error(`WuKongIM answered ${path} with ${response.status}: ${await response.text()}`);
  return response.json();
}

/** It leaves writes unanswered just after it reports itself healthy, and drops a login now and then in a storm of them. */
async function retried<T>(attempt: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await withDeadline(attempt(), PATIENCE_MS * tries, () => new Error("WuKongIM did not answer."));
    } catch (error) {
      if (tries === MAX_TRIES) throw error;
    }
  }
}

/** A backend registers each user's token before their first login. */
export function connector({ port, apiPort }: Where): Target["connect"] {
  const registered = new Set<number>();
  return async (user, address, listener) => {
    const token = `token-${user}`;
    const device = { uid: digitsOf(user), token, device_flag: DEVICE_FLAG, device_level: MAIN_DEVICE };
    if (!registered.has(user)) await retried(() => call(apiPort, "/user/token", device));
    registered.add(user);
    let client: WukongimClient | undefined;
    await retried(() => {
      client?.close();
      client = new WukongimClient(port, user, token, address, listener);
      return client.signedIn;
    });
    return client!;
  };
}

/** The conversations that a user may write to, each as the query that names it. */
function channelsOf(user: number, address: Address): string[] {
  if ("group" in address) return [`channel_type=${GROUP}&channel_id=${address.group}`];
  return Array.from({ length: "peers" in address ? address.peers : 1 }, (_, number) => {
    const [first, second] = [user, peerOf(user, address, number)].map(digitsOf).sort();
    return `channel_type=${PERSON}&login_uid=${first!}&channel_id=${second!}`;
  });
}

async function lastSeqOf({ apiPort }: Where, channel: string): Promise<number> {
  try {
    return ((await call(apiPort, `/channel/max_message_seq?${channel}`)) as { message_seq: number }).message_seq;
  } catch (error) {
    // It knows a conversation only from its first message on.
    if (String(error).includes("not found")) return 0;
    throw error;
  }
}

/** Not in the scratch folder, whose name has capitals: it reads this path in lower case. */
const socketFileOf = (port: number) => `/tmp/wukongim-${port}.sock`;

/** Every address is given, since its defaults listen on all interfaces and leave a socket in the home folder. */
async function configOf({ port, apiPort }: Where, stack: PeerStack) {
  const clusterAddress = `${LOOPBACK}:${await claimPort()}`;
  return {
    mode: "release",
    rootDir: stack.scratch.file("data"),
    addr: `tcp://${LOOPBACK}:${port}`,
    wsAddr: `ws://${LOOPBACK}:${await claimPort()}`,
    httpAddr: `${LOOPBACK}:${apiPort}`,
    cluster: { addr: `tcp://${clusterAddress}`, serverAddr: clusterAddress, apiUrl: `http://${LOOPBACK}:${apiPort}` },
    external: { ip: LOOPBACK, autoGetExternalIP: false },
    plugin: { socketPath: socketFileOf(port) },
    manager: { on: false },
    demo: { on: false },
    logger: { level: LOG_ERRORS },
    tokenAuthOn: true,
    // No other server here encrypts.
    disableEncryption: true,
    disableJSONRPC: true,
  };
}

/** One node of version 2.2, which acknowledges a message once its own store has synced it. */
export async function startWukongim(): Promise<Target> {
  const stack = new PeerStack();
  const where = { port: await claimPort(), apiPort: await claimPort() };
  const configFile = stack.scratch.file("wukongim.json");
  writeFileSync(configFile, JSON.stringify(await configOf(where, stack), null, 1));
  const command = { program: findOnPath("wukongim")!, args: ["--config", configFile] };
  await stack.run("wukongim", where.port, command, () => call(where.apiPort, "/health"));
  const connect = connector(where);
  const channels = new Set<string>();

  return {
    processes: stack.processes,
    stop: () => stack.stop().finally(() => rmSync(socketFileOf(where.port), { force: true })),
    sendsNoOwnCopy: true,
    mayReorder: true,
    async createGroup(members) {
      const group = newGroupName();
      const subscribers = members.map(digitsOf);
      await retried(() => call(where.apiPort, "/channel", { channel_id: group, channel_type: GROUP, subscribers }));
      return { group };
    },
    connect(user, address, listener) {
      for (const channel of channelsOf(user, address)) channels.add(channel);
      return connect(user, address, listener);
    },
    connectors: [{ module: import.meta.url, where }],
    async countStored() {
      let count = 0;
      for (const queries of chunks([...channels], CALLS_AT_ONCE)) {
        for (const seq of await Promise.all(queries.map((query) => lastSeqOf(where, query)))) count += seq;
      }
      return count;
    },
  };
}
