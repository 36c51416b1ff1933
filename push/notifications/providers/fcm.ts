import { JWT } from "google-auth-library";
import { post, POST_TIMEOUT_MS, type HttpAnswer } from "../../../common/http/post.js";
import { causeOf } from "../../../common/dependencies.js";
import type { FcmSettings } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import { apnsHeadersOf, apsOf } from "./apple.js";
import { collapseIdOf, deviceProvider, fitPayload, LIFE_SECONDS, referenceOf, type TitleAndBody } from "./device.js";
import { describeAnswer, type Notification, type Outcome, type Provider } from "./provider.js";

/** This limit is applied to the whole message except its token, which is more than FCM counts. */
const MAX_PAYLOAD_BYTES = 4096;
const SCOPE = "https://www.googleapis.com/auth/firebase.messaging";
const MAX_TOKEN_RESPONSE_BYTES = 1 << 20;
const QUOTA_WAIT_MS = 60_000;
const SERVER_ERROR_WAIT_MS = 10_000;

/** The client gets its key explicitly, so it never looks for credentials in the environment or on a metadata server. */
const createAuthClient = ({ key, clientEmail, tokenUrl }: FcmSettings) =>
  new JWT({
    key,
    email: clientEmail,
    scopes: SCOPE,
    additionalClaims: { aud: tokenUrl },
    transporterOptions: {
      timeout: POST_TIMEOUT_MS,

      maxContentLength: MAX_TOKEN_RESPONSE_BYTES,
      redirect: "error",
      // A failed notification is retried through the delay queues.
      retryConfig: { retry: 0 },
      // The library ignores the key file's `token_uri` and obeys HTTPS_PROXY, which the messages themselves do not.
      adapter: (options, send) => send({ ...options, url: new URL(tokenUrl), agent: undefined }),
    },
  });

async function accessTokenOf(auth: JWT): Promise<string> {
  try {
    const { token } = await auth.getAccessToken();
    return token!;
  } catch (error) {
    throw new Error(`no access token: ${causeOf(error)}`, { cause: error });
  }
}

/** With THIRD_PARTY_AUTH_ERROR, it is Firebase's own key for Apple that is wrong. */
const isTokenRefused = ({ status, body }: HttpAnswer) => status === 401 && !body.includes('"THIRD_PARTY_AUTH_ERROR"');

function outcomeOf(response: HttpAnswer): Outcome {
  const { ok, status, body, retryAfterMs } = response;
  const answer = describeAnswer(response);
  if (ok) return { result: "sent", answer };
  // A wrong project is a 404 too, and must not cost every user their token.
  if (status === 404 && body.includes('"UNREGISTERED"')) return { result: "gone", answer };
  if (status === 429) return { result: "retry", answer, waitMs: retryAfterMs ?? QUOTA_WAIT_MS };
  if (status >= 500) return { result: "retry", answer, waitMs: Math.max(retryAfterMs ?? 0, SERVER_ERROR_WAIT_MS) };
  return { result: isTokenRefused(response) ? "retry" : "refused", answer };
}

/** A device token does not reveal its platform, so the message has a part for each platform. */
function messageOf(notification: Notification, shown: TitleAndBody, dataOnly: boolean) {
  const { urgent, seq, threadSeq } = notification.content;
  const { badge } = notification.recipient;
  const tag = collapseIdOf(notification);
  const reference = { ...referenceOf(notification), seq: String(seq), threadSeq: threadSeq?.toString() };
  const android = { priority: "HIGH", ttl: `${LIFE_SECONDS}s` };
  const apns = { headers: apnsHeadersOf(notification), payload: { aps: apsOf(notification, shown) } };
  const webpush = { headers: { Urgency: "high", TTL: String(LIFE_SECONDS) } };
  if (!dataOnly) {
    const display = { tag, notification_count: badge, default_sound: true };
    return { notification: shown, data: reference, android: { ...android, notification: display }, apns, webpush };
  }
  // FCM keeps only one message with a `notification` block for a phone that is away, and only four collapse keys.
  const data = { ...shown, ...reference, tag, badge: badge?.toString(), urgent: String(urgent) };
  return { data, android, apns, webpush: { ...webpush, notification: { ...shown, tag } } };
}

/** A badge correction has normal priority, since Android demotes an app whose high-priority messages show nothing. */
function correctionOf(notification: Notification) {
  const { badge } = notification.recipient;
  return {
    data: { badge: String(badge) },
    android: { priority: "NORMAL", ttl: `${LIFE_SECONDS}s`, collapse_key: "badge" },
    apns: { headers: apnsHeadersOf(notification), payload: { aps: { badge } } },
  };
}

export function createFcm(settings: FcmSettings, fallbackText: string): Provider {
  const url = `${settings.url}/v1/projects/${encodeURIComponent(settings.projectId)}/messages:send`;
  let auth = createAuthClient(settings);

  return deviceProvider(async (notification, { token }) => {
    const payload = notification.content.badgeOnly
      ? JSON.stringify(correctionOf(notification))
      : fitPayload(notification, fallbackText, MAX_PAYLOAD_BYTES, (shown) =>
          messageOf(notification, shown, settings.dataOnly),
        );
    const body = JSON.stringify({ message: { token, ...(JSON.parse(payload) as object) } });
    const usedAuth = auth;
    const accessToken = await accessTokenOf(usedAuth);
    const headers = { authorization: `Bearer ${accessToken}`, "content-type": "application/json" };
    const response = await post(url, headers, body);
    // A new client has no cached token. Only the first of the requests that were refused replaces it.
    if (isTokenRefused(response) && auth === usedAuth) auth = createAuthClient(settings);
    return outcomeOf(response);
  });
}
