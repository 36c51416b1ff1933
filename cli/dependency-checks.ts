// Checks the outside services that the nodes have reported: by the last real call, or else by a harmless probe.
import { once } from "node:events";
import { connect as connectTcp, isIP } from "node:net";
import { connect as connectTls } from "node:tls";
import { createRemoteJWKSet } from "jose";
import { groupBy } from "../common/collections.js";
import { causeOf, lastCallOf, type DependencyState, type Probe } from "../common/dependencies.js";

const PROBE_MS = 4000;

/** Only opens a connection, since a webhook would mistake any request for an event. */
async function reach(origin: string): Promise<void> {
  const url = new URL(origin);
  const isTls = url.protocol === "https:";
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const port = Number(url.port || (isTls ? 443 : 80));
  const socket = isTls ? connectTls({ host, port, servername: isIP(host) ? undefined : host }) : connectTcp(port, host);
  socket.setTimeout(PROBE_MS, () => socket.destroy(new Error(`no connection within ${PROBE_MS} ms`)));
  try {
    await once(socket, isTls ? "secureConnect" : "connect");
  } finally {
    socket.destroy();
  }
}

const attempt = (probe: Probe) =>
  "origin" in probe
    ? reach(probe.origin)
    : createRemoteJWKSet(new URL(probe.jwksUrl), { timeoutDuration: PROBE_MS }).reload();

async function failureOf(states: DependencyState[]): Promise<string | undefined> {
  const last = lastCallOf(states);
  if (last?.cause !== undefined) {
    const seconds = Math.max(0, Math.round((Date.now() - last.at) / 1000));
    return `${last.cause} (its last call, ${seconds} s ago)`;
  }
  const probe = states.find((state) => state.probe)?.probe;
  try {
    if (probe) await attempt(probe);
    return undefined;
  } catch (error) {
    return `${causeOf((error as Error).cause ?? error)} (tried from here)`;
  }
}

export const checkDependencies = (states: DependencyState[]) =>
  Promise.all(
    [...groupBy(states, ({ name }) => name)].map(async ([name, each]) => ({ name, failure: await failureOf(each) })),
  );
