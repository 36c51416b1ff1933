import type { TidingsNode } from "../../stack/node.js";

/** Node's arguments for a server whose `liveBytes` are wanted. */
export const COLLECT_ON_SIGNAL = ["--expose-gc", "--import", 'data:text/javascript,process.on("SIGUSR2", () => gc())'];

/** A process may go minutes without a full collection, and its garbage would pass for growth. */
export async function liveBytes(node: TidingsNode): Promise<number> {
  process.kill(node.pid, "SIGUSR2");
  // By this answer it has handled the signal.
  await node.metric("tidings_ready");
  return (await node.metric("nodejs_heap_size_used_bytes")) + (await node.metric("nodejs_external_memory_bytes"));
}
