// `tidings explain`: asks a running server, since the answer needs its sessions and its queues.
import { readSettings, SettingError } from "../common/config/settings.js";
import { privateTlsSettings, readPrivateTls } from "../common/config/tls.js";
import { causeOf } from "../common/dependencies.js";
import { post } from "../common/http/post.js";
import type { Failure } from "../proto/gen/tidings/v1/basics.js";
import type { Explanation, UserActivity } from "../proto/gen/tidings/v1/deliveries.js";
import { adminUrlOf } from "./console-url.js";
import { COMMAND_SETTINGS } from "./settings.js";
import { readAppsHere } from "./token.js";

export interface ExplainOptions {
  app: string;
  url?: string;
  json?: boolean;
}

async function callAdmin(method: string, request: object, options: ExplainOptions): Promise<string> {
  const apiKey = readAppsHere().named(options.app)?.apiKey;
  if (!apiKey)
    throw new SettingError(`No API key is set for the app "${options.app}". Run this with the server's settings.`);
  const { host, adminPort } = COMMAND_SETTINGS.logic;
  const settings = readSettings({ host, adminPort, ...privateTlsSettings }, process.env);
  const url = options.url?.replace(/\/+$/, "") ?? adminUrlOf(settings);
  const tls = readPrivateTls(settings);
  const headers = { authorization: `Bearer ${apiKey}`, "content-type": "application/json" };
  const trust = tls && { ca: tls.ca, servername: tls.name };
  const answer = await post(`${url}/v1/admin/${method}`, headers, JSON.stringify(request), undefined, trust).catch(
    (error: unknown) => {
      throw new SettingError(`No answer from ${url}: ${causeOf(error)}. Give --url the admin port of a logic node.`);
    },
  );
  if (answer.ok) return answer.body;
  if (!answer.body.startsWith("{"))
    throw new SettingError(`${url} answered ${answer.status}. Is it logic's admin port?`);
  const { error } = JSON.parse(answer.body) as { error?: Partial<Failure> };
  throw new SettingError(error?.message ?? `${url} answered ${answer.status}. Is it logic's admin port?`);
}

const timeOf = (at: number) => new Date(at).toISOString().replace(/\.\d+Z$/, "Z");
const joined = (...parts: (string | false)[]) => parts.filter(Boolean).join("  ");

function printActivity({ connections, refusals, since }: UserActivity): void {
  console.log(`Connections since ${timeOf(since)}:${connections.length > 0 ? "" : " none"}`);
  for (const { connectedAt, disconnectedAt, platform, deviceId, reason, text } of connections) {
    const end = disconnectedAt > 0 && `until ${timeOf(disconnectedAt)}`;
    console.log(`  ${joined(timeOf(connectedAt), end, platform, deviceId, reason ? `${reason}: ${text}` : "open")}`);
  }
  console.log(`Refusals:${refusals.length > 0 ? "" : " none"}`);
  for (const { lastAt, method, conversationId, deviceId, count, reason, text } of refusals) {
    const times = count > 1 && `${count} times`;
    console.log(`  ${joined(timeOf(lastAt), method, conversationId, deviceId, times, `${reason}: ${text}`)}`);
  }
}

function printExplanation({ summary, steps, conversationId, seq, sentAt, activity }: Explanation): void {
  console.log(`${summary}\n`);
  console.log(`${conversationId}, seq ${seq}${sentAt ? `, sent at ${timeOf(sentAt)}` : ""}:`);
  for (const { topic, outcome, text, at } of steps)
    console.log(`  ${topic.padEnd(12)} ${outcome.padEnd(7)} ${text}${at ? ` (${timeOf(at)})` : ""}`);
  console.log();
  printActivity(activity!);
}

/** `message` is a `messageId`, or with `seq` a conversation's id. Without it, only the user's activity is printed. */
export async function runExplain(
  userId: string,
  message: string | undefined,
  seq: string | undefined,
  options: ExplainOptions,
): Promise<void> {
  const place = seq === undefined ? { messageId: message } : { conversationId: message, seq };
  const json = await callAdmin(message ? "explain" : "getUserActivity", { userId, ...place }, options);
  if (options.json) console.log(json);
  else if (message) printExplanation(JSON.parse(json) as Explanation);
  else printActivity(JSON.parse(json) as UserActivity);
}
