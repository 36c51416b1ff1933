import { hostAndPort } from "../common/cluster/grpc-links.js";
import { createStandalone } from "./standalone.js";

/** Standalone on loopback, for trying things out. */
export async function runDev(): Promise<void> {
  const { settings, logic, folder, run } = createStandalone({
    TIDINGS_HOST: "127.0.0.1",
    TIDINGS_LOG_LEVEL: process.env.TIDINGS_LOG_LEVEL ?? "warn",
  });
  await run();
  const at = (port: number) => hostAndPort(settings.host, port);
  console.log(`
Tidings is running. Ctrl-C stops it.

  WebSocket  ws://${at(settings.wsPort)}/ws
  HTTP       ${logic.httpUrl}
  gRPC       ${at(settings.grpcPort)}
  Admin      http://${at(settings.adminPort)}
  Data       ${folder.path}
`);
}
