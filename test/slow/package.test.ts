import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Child } from "../../stack/child.js";
import { Scratch } from "../../stack/leftovers.js";
import { ROOT } from "../../stack/node.js";
import { claimPort } from "../../stack/ports.js";
import { eventually, SocketClient, until } from "../support/index.js";
import { followLink } from "../support/operators.js";

const INSTALL_TIMEOUT_MS = 600_000;

describe("an installed package", () => {
  let scratch: Scratch;
  beforeEach(() => {
    scratch = new Scratch();
  });
  afterEach(() => scratch.remove());

  let commands = 0;
  /** Starts a shell command in `folder`. Its `$1` is `argument`. */
  function start(folder: string, command: string, argument = "", env = {}): Child {
    const args = ["-c", `cd "$0" && exec ${command}`, folder, argument];
    return new Child({ program: "sh", args, env, logFile: scratch.file(`command-${++commands}.log`) });
  }

  async function expectToChatAfterInstalling(source: string) {
    const app = scratch.file("app");
    mkdirSync(app);
    writeFileSync(join(app, "package.json"), '{"private": true}');
    await start(app, 'npm install "$1"', source).succeeds();

    const env: Record<string, number> = {};
    for (const transport of ["WS", "HTTP", "GRPC", "ADMIN"]) env[`TIDINGS_${transport}_PORT`] = await claimPort();
    const dev = start(app, "node_modules/.bin/tidings dev", "", env);
    const signIn = async (userId: string) => {
      const token = start(app, 'node_modules/.bin/tidings token "$1"', userId);
      await token.succeeds();
      const client = await SocketClient.open(`ws://127.0.0.1:${env.TIDINGS_WS_PORT!}/ws`);
      await client.call("hello", { token: token.output.trim() });
      return client;
    };
    try {
      await dev.answers(() => fetch(`http://127.0.0.1:${env.TIDINGS_ADMIN_PORT!}/healthz`));
      await eventually(async () =>
        expect((await fetch(`http://127.0.0.1:${env.TIDINGS_ADMIN_PORT!}/readyz`)).ok).toBe(true),
      );
      const [alice, bob] = [await signIn("alice"), await signIn("bob")];
      await bob.waitForEvent(await alice.send("bob", "hello"));
      const link = await until("the console's link", () => /http:\S+#link=\S+/.exec(dev.output)?.[0]);
      expect((await followLink(link)).session).toMatchObject({ name: "dev", role: "admin" });
      for (const path of ["main.js", "../openapi.json"]) expect((await fetch(new URL(path, link))).status).toBe(200);
    } finally {
      await dev.stop();
    }
  }

  // Both start from a clone, so they test the last commit, and packing does not rebuild the dist/ that tests run from.
  test(
    "from npm pack runs tidings dev outside the checkout",
    async () => {
      const clone = scratch.file("clone");
      await start(scratch.path, 'git clone --quiet "$1" clone', ROOT).succeeds();
      await start(clone, "npm ci --ignore-scripts").succeeds();
      await start(clone, "npm pack --pack-destination ..").succeeds();
      const tarball = readdirSync(scratch.path).find((name) => name.endsWith(".tgz"))!;
      await expectToChatAfterInstalling(scratch.file(tarball));
    },
    INSTALL_TIMEOUT_MS,
  );

  test(
    "from a git URL runs tidings dev outside the checkout",
    () => expectToChatAfterInstalling(`git+file://${ROOT}`),
    INSTALL_TIMEOUT_MS,
  );
});
