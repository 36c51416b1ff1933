// The required fields and enumerations of the OpenAPI document's requests, against what the server does.
import { createECDH } from "node:crypto";
import { readFileSync } from "node:fs";
import { ROOT } from "../../stack/node.js";
import { WebhookReceiver } from "../api/notifications/receivers.js";
import { sendFile } from "../support/content.js";
import { describeStandalone, refusal, type TestServer } from "../support/index.js";
import { outcome } from "../support/users.js";

const api = JSON.parse(readFileSync(`${ROOT}docs/guide/openapi.json`, "utf8"));
const schemaAt = ({ $ref }: any) => api.components.schemas[$ref.split("/").at(-1)];
const REQUESTS = Object.entries<any>(api.paths)
  .filter(([path]) => /^\/v1\/(chat|admin)\//.test(path))
  .map(([path, { post }]) => [
    path.slice("/v1/".length),
    schemaAt(post.requestBody.content["application/json"].schema),
  ]);

/** What a method needs besides the required fields: one of several, or one that only it needs. */
const ALSO: Record<string, string[]> = {
  "chat/send": ["conversationId", "text"],
  "admin/send": ["conversationId", "text"],
  "chat/edit": ["text"],
  "admin/edit": ["text"],
  "chat/createUpload": ["conversationId"],
  "chat/report": ["userId"],
  "chat/registerDevice": ["deviceId", "p256dh", "auth"],
  "chat/unregisterDevice": ["deviceId"],
  "admin/search": ["conversationId"],
  "admin/explain": ["messageId"],
  "admin/updateProfile": ["userId"],
};
/** The scene does not suit every method, so some are refused, but not for their fields. */
const ACCEPTED = /^(ok|WRONG_KIND|FRIEND_NOT_FOUND|STREAM_CLOSED)$/;

const pushService = new WebhookReceiver();
beforeAll(() => pushService.start());
afterAll(() => pushService.stop());
const apps = {
  default: {
    get notifications() {
      return { webPush: { subject: "https://example.com", privateKey: "E".repeat(43), origins: [pushService.url] } };
    },
  },
};

async function newScene(server: TestServer) {
  const [ownerId, userId] = server.users("owner", "member");
  const owner = server.http(ownerId);
  const conversationId = await owner.createGroup([userId]);
  const { seq } = await sendFile(owner, conversationId, "bytes");
  const [{ message }] = await owner.history(conversationId, seq - 1);
  const { reportId } = await owner.call("report", { userId });
  const values = {
    ...{ conversationId, seq, threadSeq: seq, userId, messageId: message.messageId, reportId },
    ...{
      clientId: "1",
      text: "hi",
      query: "hi",
      name: "a",
      emoji: "👍",
      size: 1,
      message: { clientId: "1", text: "hi" },
    },
    ...{ deviceId: "d", provider: "webpush", token: pushService.url, auth: "A".repeat(22) },
    p256dh: createECDH("prime256v1").generateKeys("base64url"),
  };
  return { owner, values: values as Record<string, unknown> };
}

describeStandalone("the OpenAPI document's requests", { apps }, (server) => {
  test.each(REQUESTS)(
    "%s needs its required fields and no others, and takes only its enumerations",
    async (key, schema) => {
      const { owner, values } = await newScene(server);
      const [service, method] = key.split("/");
      const call = (params: object) => (service === "chat" ? owner : server.admin()).call(method, params);
      const { required = [], properties } = schema;
      const fields: string[] = [...required, ...(ALSO[key] ?? [])];
      const least = Object.fromEntries(fields.map((field) => [field, values[field] ?? properties[field].enum[0]]));

      for (const field of required)
        expect([field, await outcome(call({ ...least, [field]: undefined }))]).not.toEqual([field, "ok"]);
      for (const [field, { enum: choices }] of Object.entries<any>(properties)) {
        // Only APNs has environments.
        if (!choices || field === "environment") continue;
        const { message } = await refusal(call({ ...least, [field]: "unheard of" }));
        expect(message).toBe(`${field} must be one of: ${choices.join(", ")}.`);
      }
      expect(await outcome(call(least))).toMatch(ACCEPTED);
    },
  );
});
