import { readFileSync } from "node:fs";
import { z } from "zod";
import { ROOT } from "../../stack/node.js";
import { WebhookBackend } from "../support/backends.js";
import { describeStandalone, type TestServer } from "../support/index.js";

const api = JSON.parse(readFileSync(`${ROOT}docs/guide/openapi.json`, "utf8"));

/** Stricter than the document, which leaves room for later fields: here a field that it does not name is a fault. */
function check({ content }: any, value: unknown): void {
  const source = JSON.stringify({ ...content["application/json"].schema, $defs: api.components.schemas });
  const schema = JSON.parse(source.replaceAll("#/components/schemas/", "#/$defs/"));
  for (const each of Object.values<any>(schema.$defs)) each.additionalProperties = false;
  z.fromJSONSchema(schema).parse(value);
}

/** Checks an answer against what the document says of its route, and gives its JSON. */
async function conforming(operation: any, response: Response): Promise<any> {
  const described = response.ok ? operation.responses[response.status] : api.components.responses.Refusal;
  const body = await response.json();
  check(described, body);
  return body;
}

const hook = new WebhookBackend();
afterAll(() => hook.stop());
const before = async ({ env }: TestServer) =>
  Object.assign(env, { TIDINGS_FEED_WEBHOOK_URL: await hook.start(), TIDINGS_WEBHOOK_SECRET: hook.secret });

describeStandalone("the OpenAPI document", { before }, (server) => {
  async function post(path: string, params: object): Promise<any> {
    const { baseUrl, headers } = path.startsWith("/v1/admin/") ? server.admin() : server.http("alice");
    const operation = api.paths[path].post;
    // An empty request lacks the required fields on purpose.
    if (Object.keys(params).length > 0) check(operation.requestBody, params);
    const body = JSON.stringify(params);
    return conforming(operation, await fetch(new URL(path, baseUrl), { method: "POST", headers, body }));
  }

  test("describes real results, and the feed's webhook", async () => {
    const { conversationId } = await post("/v1/chat/createGroup", { name: "team", memberIds: ["bob"] });
    const sent = await post("/v1/chat/send", { conversationId, clientId: "1", text: "hi", type: "x", data: "AP8=" });
    await post("/v1/chat/react", { conversationId, seq: sent.seq, emoji: "👍" });
    const page = await post("/v1/chat/pull", { conversationId });
    expect(page.items).toHaveLength(3);
    expect((await post("/v1/chat/listConversations", {})).items).toHaveLength(1);
    expect((await post("/v1/admin/listMembers", { conversationId })).items).toHaveLength(2);
    expect(await post("/v1/admin/findMessage", { messageId: sent.messageId })).toMatchObject({ seq: sent.seq });
    await hook.upTo(sent);
    for (const batch of hook.confirmed) check(api.webhooks.feed.post.requestBody, batch);

    for (const change of [{ seq: "1" }, { seq: undefined }, { extra: 1 }]) {
      const wrong = { ...page, items: [{ ...page.items[0], ...change }] };
      expect(() => check(api.paths["/v1/chat/pull"].post.responses[200], wrong)).toThrow(z.ZodError);
    }
  });

  test("names only methods that are served, and describes their answer to an empty request", async () => {
    const paths = Object.keys(api.paths).filter((path) => api.paths[path].post);
    expect(paths).toContain("/v1/admin/eraseUser");
    const unserved = [];
    for (const path of paths) if ((await post(path, {})).error?.reason === "UNKNOWN_METHOD") unserved.push(path);
    expect(unserved).toEqual([]);
  });

  test("describes a lobby's pages", async () => {
    await post("/v1/chat/send", { conversationId: "lobby:main", clientId: "1", text: "hi" });
    const { get } = api.paths["/v1/lobby/{conversationId}"];
    const url = `${server.nodes[0]!.httpUrl}/v1/lobby/lobby%3Amain?afterSeq=1`;
    expect((await conforming(get, await fetch(url, server.http("alice")))).items).toHaveLength(1);
    expect((await conforming(get, await fetch(url))).error.reason).toBe("TOKEN_INVALID");
  });

  test("describes uploads and downloads", async () => {
    async function statusOf(url: string, method: string, init: RequestInit = {}): Promise<number> {
      const { pathname, searchParams } = new URL(url);
      const { responses, parameters } = api.paths[pathname][method];
      expect(parameters.flatMap((each: any) => (each.in === "query" ? each.name : []))).toEqual([
        ...searchParams.keys(),
      ]);
      const response = await fetch(url, { ...init, method });
      await response.arrayBuffer();
      expect(responses).toHaveProperty(String(response.status));
      return response.status;
    }
    const { attachmentId, url: putUrl } = await post("/v1/chat/createUpload", { to: "bob", name: "a.txt", size: 5 });
    expect(await statusOf(putUrl, "put", { body: "hello" })).toBe(204);
    const { conversationId, seq } = await post("/v1/chat/send", { to: "bob", clientId: "1", attachmentId });
    const { url } = await post("/v1/chat/getDownloadUrl", { conversationId, seq });
    expect(await statusOf(url, "head")).toBe(200);
    expect(await statusOf(url, "get", { headers: { range: "bytes=1-2" } })).toBe(206);
    expect(await statusOf(url, "get", { headers: { range: "bytes=9-" } })).toBe(416);
  });
});
