import { execFile } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { ROOT } from "../../stack/node.js";
import { claimPort } from "../../stack/ports.js";
import { MAX_GZIPPED_BYTES } from "../sdk/browsers.js";
import { runScript, whileRunning } from "../support/scripts.js";
import { describeStandalone, eventually } from "../support/index.js";
import { useTabs } from "../web/tabs.js";

/** The same program for every way of loading. The expected errors prove that the types are not `any`. */
const program = (load: string, url: string, token: string, store: string, show: string) => `${load}
async function main() {
  const chat = new sdk.Tidings({ url: "${url}", token: () => "${token}", store: sdk.${store}() });
  const heard = new Promise<sdk.Message>((resolve) => chat.on("message", resolve));
  const { seq } = await chat.with("bob").send("packed");
  // @ts-expect-error
  seq satisfies string;
  // @ts-expect-error
  chat.on("mesage", () => 0);
  const refusal = await chat.call("pull", { conversationId: "group:none" }).catch((error) => error);
  ${show}([(await heard).text, seq, refusal instanceof sdk.TidingsError].join());
  await chat.close();
}
main();
`;

describeStandalone("the packed SDK in a fresh project", {}, (server) => {
  const tabs = useTabs(server);
  let folder: string;
  const run = (command: string, args: string[], cwd = folder) =>
    promisify(execFile)(command, args, { cwd }).catch((error: unknown) => {
      throw new Error(`${String(error)}\n${(error as { stdout: string }).stdout}`);
    });
  const write = (name: string, user: string, load: string, store: string, show: string) =>
    writeFileSync(join(folder, name), program(load, server.nodes[0]!.wsUrl, server.token(user), store, show));

  beforeAll(async () => {
    mkdirSync((folder = server.scratch.file("project")));
    await run("npm", ["pack", "--pack-destination", folder], `${ROOT}client`);
    const [tarball] = readdirSync(folder);
    writeFileSync(join(folder, "package.json"), JSON.stringify({ private: true, type: "module" }));
    await run("npm", ["install", "--ignore-scripts", `./${tarball!}`, "vite", "typescript@6.0", "@types/node@20"]);
  });

  test("it works from Node by import and by require, with types, and lets the process end", async () => {
    write("by-import.mts", "importer", `import * as sdk from "@tidings/client";`, "memoryStore", "console.log");
    write("by-require.cts", "requirer", `import sdk = require("@tidings/client");`, "memoryStore", "console.log");
    const options = ["--strict", "--module", "node16", "--lib", "es2022", "--types", "node"];
    await run("npx", ["tsc", ...options, "by-import.mts", "by-require.cts"]);
    for (const file of ["by-import.mjs", "by-require.cjs"]) {
      expect(await runScript(server, [file], folder)).toBe("packed,1,true\n");
    }
  });

  test.each(["dev", "preview"])("it works under vite %s, and all of it is under 50 KB gzipped", async (command) => {
    const load = `import * as sdk from "@tidings/client";\nObject.assign(window, { sdk });`;
    write("main.ts", command, load, "indexedDbStore", "document.body.append");
    writeFileSync(join(folder, "index.html"), `<body><script type="module" src="/main.ts"></script></body>`);
    const options = ["--strict", "--module", "preserve", "--lib", "es2022,dom", "--noEmit"];
    await run("npx", ["tsc", ...options, "main.ts"]);
    expect((await run("npx", ["vite", "build"])).stderr).toBe("");
    const [bundle, ...others] = readdirSync(join(folder, "dist/assets"));
    const bytes = gzipSync(readFileSync(join(folder, "dist/assets", bundle!))).length;
    console.log(`The SDK with its dependencies: ${bytes} bytes gzipped.`);
    expect([others, bytes < MAX_GZIPPED_BYTES]).toEqual([[], true]);

    const port = await claimPort();
    const vite = [
      join(folder, "node_modules/vite/bin/vite.js"),
      command,
      folder,
      "--host",
      "127.0.0.1",
      "--port",
      `${port}`,
    ];
    await whileRunning(server, vite, {}, async () => {
      await eventually(() => fetch(`http://127.0.0.1:${port}`));
      const { page } = await tabs.open({ url: `http://127.0.0.1:${port}` });
      await page.getByText("packed,1,true").waitFor();
    });
  });
});
