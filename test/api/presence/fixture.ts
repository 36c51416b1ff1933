import {
  CACHE_MODES,
  type CacheMode,
  describeMode,
  type Mode,
  type SocketClient,
  type TestServer,
  useServer,
} from "../../support/index.js";
import { Backend } from "./backend.js";

export const MAX_DEVICES = 4;
/** Tests acknowledge within it, also on a machine that stalls. */
export const ACK_TIMEOUT_MS = 6000;

export const ack = (client: SocketClient, { conversationId, seq }: { conversationId: string; seq: number }) =>
  client.call("ack", { items: [{ conversationId, seq }] });

const apps = {
  single: { loginPolicy: "one" },
  perplatform: { loginPolicy: "onePerPlatform" },
  counted: {},
  "counted-too": {},
};

/** A server with short time-outs, and the backend that gets its feed and its notifications. */
export function usePresenceServer(mode: Mode, cacheMode: CacheMode, before?: (server: TestServer) => Promise<void>) {
  const backend = new Backend();
  const server = useServer(mode, {
    apps,
    nodes: { push: 1 },
    env: {
      TIDINGS_ONLINE_CACHE: cacheMode,
      TIDINGS_MAX_DEVICES: MAX_DEVICES,
      TIDINGS_ACK_TIMEOUT_MS: ACK_TIMEOUT_MS,
      TIDINGS_LEASE_MS: 3000,
      ...(mode === "standalone" && { TIDINGS_IDLE_TIMEOUT_MS: 8000 }),
    },
    async before(server) {
      await backend.start();
      Object.assign(server.env, backend.env);
      await before?.(server);
    },
  });
  afterAll(() => backend.stop());
  return { server, backend };
}

/** Runs `suite` in both modes, with each cache mode. */
export function describePresence(
  title: string,
  suite: (server: TestServer, backend: Backend, mode: Mode) => void,
): void {
  for (const mode of ["standalone", "cluster"] as const) {
    for (const cacheMode of CACHE_MODES) {
      describeMode(mode, `${title}, with the ${cacheMode} cache`, () => {
        const { server, backend } = usePresenceServer(mode, cacheMode);
        suite(server, backend, mode);
      });
    }
  }
}
