import { readFileSync } from "node:fs";
import { transformSync } from "esbuild";
import { ROOT } from "../../stack/node.js";
import { describeStandalone, eventually, until } from "../support/index.js";
import { realPhoto } from "../support/photos.js";
import { uploadAvatar } from "../support/pictures.js";
import { runScript } from "../support/scripts.js";
import { bundle, useBrowser } from "./browsers.js";
import { numbered, useClients } from "./clients.js";

const DOCS = readFileSync(`${ROOT}docs/guide/react.md`, "utf8");
const block = (language: string) => new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, "ms").exec(DOCS)![1]!;

const renderOnServer = (user: string) => `
  import { renderToString } from "react-dom/server";
  process.stdout.write(renderToString(<App user="${user}" />));`;

/** Hydrates the application, beside a component made from the recipe without hooks and one that listens to an event. */
const renderInBrowser = (user: string, url: string, token: string) => `
  import { StrictMode, useCallback, useSyncExternalStore } from "react";
  import { createRoot, hydrateRoot } from "react-dom/client";
  import { Tidings } from "@tidings/client";
  import { useChatEvent, useThread } from "@tidings/client/react";
  console.error = (...args) => reportError(new Error(args.join(" ")));
  window.root = hydrateRoot(document.querySelector("#app"), <StrictMode><App user="${user}" /></StrictMode>);

  function Recipe({ chat }) {
    ${block("js")}
    const [heard, setHeard] = useState([]);
    useChatEvent("message", ({ text }) => setHeard((before) => [...before, text]));
    const blocked = useChatState(({ people }) => people.blocked.map((userId) => ({ userId })));
    const { root, messages, unread } = useThread(conversations[0], 1);
    const thread = messages.length > 0 && \`, \${root?.text} has \${messages[0].text}, \${unread} unread\`;
    return <p>{conversations.length} chats, {blocked.length} blocked, heard {heard.join()}{thread}</p>;
  }
  window.showRecipe = () => {
    const chat = new Tidings({ url: "${url}", token: "${token}" });
    const element = <TidingsProvider client={chat}><Recipe chat={chat} /></TidingsProvider>;
    createRoot(document.querySelector("#recipe")).render(<StrictMode>{element}</StrictMode>);
    return chat.ready;
  };`;

/** Shows the first message of a private chat, with its sender's name and picture. */
const renderQuote = (peer: string, url: string, token: string) => `
  import { StrictMode } from "react";
  import { createRoot } from "react-dom/client";
  import { TidingsProvider, useAvatarUrl, useConversation, useMessage, useProfile } from "@tidings/client/react";
  console.error = (...args) => reportError(new Error(args.join(" ")));

  function Quote({ target }) {
    const { messages } = useConversation(target);
    const quoted = useMessage(target, 1);
    const profile = useProfile(quoted?.senderId);
    const url = useAvatarUrl(profile?.avatar);
    const text = quoted === null ? "hidden" : \`\${profile?.name}: \${quoted?.text}\`;
    return <p>{messages.length} held, {text}{url && <img src={url} />}</p>;
  }
  const element = <TidingsProvider url="${url}" token="${token}"><Quote target={{ with: "${peer}" }} /></TidingsProvider>;
  createRoot(document.querySelector("#app")).render(<StrictMode>{element}</StrictMode>);`;

describeStandalone("the React application of the docs", {}, (server) => {
  const sdk = useClients(server);
  const files = new Map<string, string>();
  const open = useBrowser("chromium", ({ pathname, searchParams }) =>
    pathname === "/token" ? server.token(searchParams.get("user")!) : (files.get(pathname) ?? ""),
  );

  test("it renders on a server, hydrates under StrictMode, and chats on one connection", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const { wsUrl, ports } = server.nodes[0]!;
    const app = block("jsx").replace(":7700", `:${ports.ws}`);
    const bob = await sdk.ready(bobId);
    await Promise.all(numbered(1, 120).map((text) => bob.with(aliceId).send(text)));
    await server.http(carolId).send(aliceId, "from Carol");

    const { code } = transformSync(app + renderOnServer(aliceId), { loader: "jsx", jsx: "automatic" });
    const html = await runScript(server, ["--input-type=module", "--eval", code]);
    expect(html).toBe("<nav><p>starting</p></nav>");
    files.set("/", `<div id="app">${html}</div><div id="recipe"></div><script src="/main.js"></script>`);
    files.set("/main.js", bundle(app + renderInBrowser(aliceId, wsUrl, server.token(aliceId))));

    const page = await open("127.0.0.1");
    const text = () => page.evaluate("document.body.innerText");
    const shows = (part: string) => eventually(async () => expect(await text()).toContain(part));
    const click = (label: string) => page.locator(`button::-p-text(${label})`).click();
    const messageCount = () => page.evaluate("document.querySelectorAll('li').length");
    const sessions = async () => (await server.admin().call("listSessions", { userId: aliceId })).items;

    await shows(`${bobId}: 120 unread, online`);
    for (const [peer, last] of [
      [bobId, "m120"],
      [carolId, "from Carol"],
      [bobId, "m120"],
    ] as const) {
      await click(peer);
      await shows(`${last} (sent)`);
    }
    await page.type("input", "hello\n");
    await bob.waitForText("hello");
    await shows("hello (sent)");
    await shows(`${bobId}: 0 unread`);
    expect(await messageCount()).toBe(51);
    await click("Older");
    await eventually(async () => expect(await messageCount()).toBeGreaterThan(95));
    bob.with(aliceId).setTyping();
    await shows("typing…");
    expect(await sessions()).toHaveLength(1);

    await page.evaluate("root.unmount()");
    await until("the connection to close", async () => (await sessions()).length === 0);
    await page.evaluate("showRecipe()");
    await bob.with(aliceId).send("once");
    await server.http(aliceId).call("block", { userId: carolId });
    await eventually(async () => expect(await text()).toBe("2 chats, 1 blocked, heard once"));
    await bob
      .with(aliceId)
      .thread(1)
      .send({ text: "a reply", mentions: [aliceId] });
    await shows("m1 has a reply, 1 unread");
  });

  test("useMessage, useProfile and useAvatarUrl fetch what they show, and follow its changes", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const bob = await server.connect(bobId);
    await bob.call("updateProfile", { name: "Bob" });
    const [{ conversationId }] = await Promise.all(numbered(1, 60).map((text) => bob.send(aliceId, text)));
    files.set("/", `<div id="app"></div><script src="/main.js"></script>`);
    files.set("/main.js", bundle(renderQuote(bobId, server.nodes[0]!.wsUrl, server.token(aliceId))));

    const page = await open("127.0.0.1");
    const gives = (expression: string, value: unknown) =>
      eventually(async () => expect(await page.evaluate(expression)).toEqual(value));
    const shows = (text: string) => gives("document.body.innerText", text);
    const showsPictures = (...widths: number[]) =>
      gives("[...document.images].map((each) => each.naturalWidth)", widths);

    await shows("50 held, Bob: m1");
    await showsPictures();
    await bob.call("edit", { conversationId, seq: 1, text: "edited" });
    await shows("50 held, Bob: edited");
    await bob.call("updateProfile", { name: "Robert", avatar: await uploadAvatar(bob, await realPhoto(400, 300)) });
    await shows("50 held, Robert: edited");
    await showsPictures(256);
    await server.http(aliceId).call("setPreferences", { conversationId, clear: true });
    await shows("0 held, hidden");
    await showsPictures();
  });
});
