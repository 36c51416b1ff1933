import type { TestServer } from "./server.js";
import { eventually } from "./wait.js";

/** The lanes `chat` and `room`. */
const DIRECT_LANES = 2;

/** Waits until every running logic node sends all that it can straight to push. */
export const waitForDirectPath = (server: TestServer) =>
  eventually(async () => {
    const queues = DIRECT_LANES * Number(server.env.TIDINGS_PARTITIONS);
    for (const node of server.tier("logic").filter(({ running }) => running))
      expect(await node.metric("tidings_logic_direct_queues")).toBe(queues);
  });
