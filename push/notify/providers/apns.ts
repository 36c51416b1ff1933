import { connect, type ClientHttp2Session, type IncomingHttpHeaders, type OutgoingHttpHeaders } from "node:http2";
import { createSigner } from "fast-jwt";
import { POST_TIMEOUT_MS, readAnswer, type HttpAnswer } from "../../../common/post.js";
import type { ApnsSettings } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import { collapseIdOf, deviceProvider, fitPayload, LIFE_SECONDS, referenceOf } from "./device.js";
import { describeAnswer, type Outcome, type Provider } from "./provider.js";

const MAX_PAYLOAD_BYTES = 4096;
/** Apple refuses a token that is renewed within 20 minutes, or is older than 60. */
const TOKEN_LIFE_MS = 40 * 60_000;
const THROTTLED_WAIT_MS = 5000;
const SERVER_ERROR_WAIT_MS = 15 * 60_000;

/** One lasting HTTP/2 connection, opened again when it ends. */
class Connection {
  private session?: ClientHttp2Session;

  constructor(private readonly url: string) {}

  async post(headers: OutgoingHttpHeaders, body: string): Promise<HttpAnswer> {
    const session = this.session?.closed === false && !this.session.destroyed ? this.session : this.open();
    const stream = session.request({ ":method": "POST", ...headers });
    // A connection that has gone silent would swallow every later request too.
    const timer = setTimeout(
      () => session.destroy(new Error(`no answer within ${POST_TIMEOUT_MS} ms`)),
      POST_TIMEOUT_MS,
    );
    try {
      const answered = await new Promise<IncomingHttpHeaders>((resolve, reject) => {
        stream.on("response", resolve).on("error", reject);
        stream.on("close", () => reject(new Error("the connection closed"))).end(body);
      });
      return await readAnswer(Number(answered[":status"]), answered, stream);
    } finally {
      clearTimeout(timer);
    }
  }

  close(): void {
    this.session?.close();
  }

  private open(): ClientHttp2Session {
    // Apple allows one stream until it has seen a valid token. An error also reaches each open stream.
    return (this.session = connect(this.url, { peerMaxConcurrentStreams: 1 }).on("error", () => undefined));
  }
}

function outcomeOf(response: HttpAnswer): Outcome {
  const { ok, status, retryAfterMs } = response;
  const answer = describeAnswer(response);
  if (ok) return { result: "sent", answer };
  // `BadDeviceToken` may only mean that the server is set to the wrong environment, so that token is kept.
  if (status === 410) return { result: "gone", answer };
  if (status === 429) return { result: "retry", answer, waitMs: retryAfterMs ?? THROTTLED_WAIT_MS };
  if (status >= 500) return { result: "retry", answer, waitMs: SERVER_ERROR_WAIT_MS };
  return { result: /"(ExpiredProviderToken|IdleTimeout)"/.test(answer) ? "retry" : "refused", answer };
}

export function createApns({ url, key, keyId, teamId, topic }: ApnsSettings, fallbackText: string): Provider {
  const connection = new Connection(url);
  const sign = createSigner({ algorithm: "ES256", key, kid: keyId, iss: teamId });
  let token = { jwt: "", renewAt: 0 };

  const provider = deviceProvider(async (notification, device) => {
    const { alert, recipient } = notification;
    const collapseId = collapseIdOf(notification);
    const payload = fitPayload(notification, fallbackText, MAX_PAYLOAD_BYTES, (words) => ({
      aps: {
        alert: words,
        badge: recipient.badge,
        sound: "default",
        "thread-id": collapseId,
        "interruption-level": alert.urgent ? "time-sensitive" : "active",
      },
      ...referenceOf(notification),
    }));
    if (Date.now() >= token.renewAt) token = { jwt: sign({}), renewAt: Date.now() + TOKEN_LIFE_MS };
    const used = token;
    const headers = {
      ":path": `/3/device/${device.token}`,
      authorization: `bearer ${used.jwt}`,
      "apns-topic": topic,
      "apns-push-type": "alert",
      "apns-priority": alert.urgent ? 10 : 5,
      "apns-expiration": Math.floor(Date.now() / 1000) + LIFE_SECONDS,
      "apns-collapse-id": collapseId,
    };
    const response = await connection.post(headers, payload);
    if (response.body.includes('"ExpiredProviderToken"')) used.renewAt = 0;
    return outcomeOf(response);
  });
  return { ...provider, close: () => connection.close() };
}
