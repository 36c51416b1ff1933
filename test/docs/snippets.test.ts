import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";
import { ROOT } from "../../stack/node.js";
import { claimPort } from "../../stack/ports.js";
import { describeStandalone, texts } from "../support/index.js";
import { useTabs } from "../web/tabs.js";
import { runScript, whileRunning } from "../support/scripts.js";

describeStandalone("the code in the docs", { env: { TIDINGS_FEED_STREAM: "true" } }, (server) => {
  const tabs = useTabs(server);

  /** A page's blocks in one language, pointed at this server. */
  function blocks(page: string, language: string): string[] {
    const { ws, grpc } = server.nodes[0]!.ports;
    const text = readFileSync(`${ROOT}${page}`, "utf8").replaceAll(":7700", `:${ws}`).replaceAll(":7702", `:${grpc}`);
    return [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "gms"))].map((match) => match[1]!);
  }
  const run = (...parts: string[]) => runScript(server, ["--input-type=module", "--eval", parts.join("\n")]);

  test.each(["docs/guide/sdk.md", "client/README.md"])("%s runs, and closing lets the process end", async (page) => {
    const fetchToken = `const fetchToken = () => "${server.token(page)}";`;
    const ending = `await chat.with("bob").refresh();`;
    const output = await run(fetchToken, ...blocks(page, "js"), ending, "await chat.close();");
    expect(output).toContain(`${page} hello`);
  });

  test("docs/guide/threads.md runs", async () => {
    const start = `import { Tidings } from "@tidings/client";
      const chat = new Tidings({ url: "${server.nodes[0]!.wsUrl}", token: "${server.token("threads")}" });`;
    expect(await run(start, ...blocks("docs/guide/threads.md", "js"), "await chat.close();")).toBe("Lunch? 2 0\n");
  });

  test("docs/guide/search.md runs", async () => {
    const start = `import { Tidings } from "@tidings/client";
      const chat = new Tidings({ url: "${server.nodes[0]!.wsUrl}", token: "${server.token("search")}" });`;
    expect(await run(start, ...blocks("docs/guide/search.md", "js"), "await chat.close();")).toBe(
      "[ 'Café', 'Cent' ]\n",
    );
  });

  test("docs/guide/backend.md runs", async () => {
    const archive = `const archive = (id, { message }) => message.text === "Ten minutes!" && tidings.close();`;
    const output = await run(archive, ...blocks("docs/guide/backend.md", "js"), "console.log(token);");
    const alice = server.http("", { token: output.trim() });
    expect(texts(await alice.history("group:order-7"))).toEqual(["Your order has shipped.", "Ten minutes!"]);
    expect(texts(await alice.history("private:alice:assistant"))).toEqual(["Your order is on its way."]);
  });

  test("the page of docs/guide/getting-started.md chats, and shows history after a reload", async () => {
    const port = await claimPort();
    const [backend, main] = blocks("docs/guide/getting-started.md", "js");
    // Inside the checkout, where the two packages resolve by name.
    const folder = mkdtempSync(`${ROOT}dist/getting-started-`);
    mkdirSync(`${folder}/public`);
    writeFileSync(
      `${folder}/server.mjs`,
      `process.chdir(import.meta.dirname);${backend!.replaceAll("3000", `${port}`)}`,
    );
    writeFileSync(`${folder}/public/index.html`, blocks("docs/guide/getting-started.md", "html")[0]!);
    buildSync({
      stdin: { contents: main!, resolveDir: folder },
      bundle: true,
      format: "esm",
      outfile: `${folder}/public/main.js`,
    });

    await whileRunning(server, [`${folder}/server.mjs`], {}, async () => {
      const open = (query: string) => tabs.open({ url: `http://127.0.0.1:${port}/?${query}` });
      const [ann, ben] = await Promise.all([open("user=ann&to=ben"), open("user=ben&to=ann")]);
      await ann.say("hi");
      for (const { page } of [ann, ben]) await page.getByText("ann: hi (sent)").waitFor();
      await ben.page.reload();
      await ben.page.getByText("ann: hi (sent)").waitFor();
    }).finally(() => rmSync(folder, { recursive: true }));
  });
});
