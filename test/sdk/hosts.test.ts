import { createContext, runInContext } from "node:vm";
import { gzipSync } from "node:zlib";
import { AbortController as PolyfilledAbortController } from "abort-controller";
import NodeWebSocket from "ws";
import type * as Sdk from "../../client/src/index.js";
import { describeStandalone, eventually } from "../support/index.js";
import { bundle, MAX_GZIPPED_BYTES } from "./browsers.js";

const EXPOSE_SDK = 'import * as sdk from "@tidings/client"; globalThis.sdk = sdk;';

/** What Node has, and the oldest supported engines lack. */
const REMOVE_NEWER_BUILT_INS = `
  for (const name of ["isWellFormed", "toWellFormed"]) delete String.prototype[name];
  for (const name of ["toSorted", "toReversed", "toSpliced", "with"]) delete Array.prototype[name];`;

/** React Native's XMLHttpRequest, which reads a body with a `uri` from the phone. Here the `uri` holds the bytes. */
class NativeRequest {
  upload: { onprogress?: (event: { loaded: number }) => void } = {};
  onload?: () => void;
  status = 0;
  responseText = "";
  #url = "";
  readonly #headers: Record<string, string> = {};

  open(_method: string, url: string): void {
    this.#url = url;
  }

  setRequestHeader(name: string, value: string): void {
    this.#headers[name] = value;
  }

  send({ uri }: { uri: string }): void {
    if (!this.#headers["content-type"]) throw new Error("Android refuses a body without a content type.");
    const body = uri.replace("file://", "");
    void fetch(this.#url, { method: "PUT", body, headers: this.#headers }).then(({ status }) => {
      this.status = status;
      this.upload.onprogress?.({ loaded: body.length });
      this.onload?.();
    });
  }
}

/** Loads the package in a realm with React Native's globals: no URL, TextDecoder or crypto, and its AbortController. */
function loadOnPhone(globals: object = { WebSocket: NodeWebSocket }): typeof Sdk {
  const context = createContext({
    ...{ setTimeout, clearTimeout, queueMicrotask, performance, atob, btoa, TextEncoder, fetch },
    AbortController: PolyfilledAbortController,
    XMLHttpRequest: NativeRequest,
    navigator: { product: "ReactNative" },
    ...globals,
  });
  runInContext(REMOVE_NEWER_BUILT_INS + bundle(EXPOSE_SDK, { conditions: ["react-native"] }), context);
  return context.sdk;
}

test(`the whole SDK is under ${MAX_GZIPPED_BYTES / 1000} KB gzipped, with its dependencies`, () => {
  expect(gzipSync(bundle(EXPOSE_SDK, { minify: true })).length).toBeLessThan(MAX_GZIPPED_BYTES);
});

describeStandalone("the SDK on other hosts", {}, (server) => {
  const optionsOf = (userId: string) => ({ url: server.nodes[0]!.wsUrl, token: () => server.token(userId) });

  test("with React Native's globals it chats, streams, uploads, and says why a call stopped", async () => {
    const [aliceId, bobId] = server.users("张三😀", "bob");
    const alice = new (loadOnPhone().Tidings)(optionsOf(aliceId));
    try {
      const chat = alice.with(bobId);
      await alice.ready;
      await server.http(bobId).send(aliceId, "\uFEFF100% 你好 👋");
      await chat.send({ text: "a photo", file: { uri: "file://bytes", size: 5, type: "image/png", name: "a.png" } });
      await chat.stream(["one ", "two"]);
      const expected = [{ text: "\uFEFF100% 你好 👋" }, { attachment: { size: 5 } }, { text: "one two" }];
      await eventually(() => expect(chat.messages).toMatchObject(expected));
      expect(await alice.people.getPresence([aliceId])).toMatchObject([{ platforms: ["react-native"] }]);

      const controller = new PolyfilledAbortController();
      const aborted = alice.people.getProfiles([bobId], { signal: controller.signal as AbortSignal });
      controller.abort();
      await expect(aborted).rejects.toMatchObject({ reason: "ABORTED" });
      await expect(chat.send("\uD83D")).rejects.toMatchObject({ reason: "INVALID_FIELD" });
      const unfinished = alice.people.getProfiles([bobId]);
      void alice.close();
      await expect(unfinished).rejects.toMatchObject({ reason: "CLOSED" });
    } finally {
      await alice.close();
    }
  });

  test("a host without a WebSocket is told to pass one, and works with it", async () => {
    const [aliceId] = server.users("alice");
    const { Tidings } = loadOnPhone({});
    expect(() => new Tidings(optionsOf(aliceId))).toThrow("WebSocket option");
    const alice = new Tidings({ ...optionsOf(aliceId), WebSocket: NodeWebSocket });
    expect(
      await alice
        .with("bob")
        .send("hi")
        .finally(() => alice.close()),
    ).toMatchObject({ seq: 1 });
  });
});
