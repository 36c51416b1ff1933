import { hostAndPort } from "../common/cluster/grpc-links.js";
import { DEFAULT_APP } from "../logic/auth/apps.js";
import { ALL_APPS, createLink } from "../logic/features/operators/sessions.js";
import { startDevBot } from "./dev-bot.js";
import { addDevPage } from "./dev-page.js";
import { createStandalone } from "./standalone.js";
import { tokenFor } from "./token.js";

const TOKEN_LIFE_MS = 60 * 60 * 1000;

/** Standalone on loopback, with the chat page and its bot, for trying things out. */
export async function runDev(): Promise<void> {
  const { settings, database, logic, folder, log, run } = createStandalone({
    TIDINGS_HOST: "127.0.0.1",
    TIDINGS_LOG_LEVEL: process.env.TIDINGS_LOG_LEVEL ?? "warn",
  });
  const at = (port: number) => hostAndPort(settings.host, port);
  const app = logic.apps.named(DEFAULT_APP)!;
  const sign = (userId: string) => tokenFor(app, userId, TOKEN_LIFE_MS);
  const wsUrl = `ws://${at(settings.wsPort)}/ws`;
  // The key is stored, so that an open page goes on working after a restart.
  const key = folder.secret("dev-key");

  const fileOrigins = [logic.httpUrl, settings.s3Url].flatMap((url) => (url ? [new URL(url).origin] : []));
  const onSignIn = (userId: string) => void bot.then((greet) => greet(userId));
  addDevPage(logic.http, { key, wsUrl, sign, onSignIn, fileOrigins });
  const bot = run().then(() =>
    startDevBot({ url: wsUrl, sign, adminUrl: `http://${at(settings.adminPort)}`, apiKey: app.apiKey! }, log),
  );
  await bot;
  const link = await createLink(database.writes, logic.consoleUrl, { name: "dev", role: "admin", app: ALL_APPS });

  console.log(`
Tidings is running. Ctrl-C stops it. Open the chat page:

  http://${at(settings.httpPort)}/#key=${key}

Or the console. This link works once, and \`tidings console <name>\` prints another:

  ${link.url}

  WebSocket  ${wsUrl}
  HTTP       ${logic.httpUrl}
  gRPC       ${at(settings.grpcPort)}
  Admin      http://${at(settings.adminPort)}
  Data       ${folder.path}
`);
}
