import type { MethodKey } from "../common/methods.js";
import type { ForwardedCall } from "../proto/gen/tidings/internal/v1/tiers.js";
import type { Session } from "./session.js";

export function forwardedCall(
  { app, userId, id, deviceId }: Session,
  method: MethodKey,
  params: Uint8Array,
): ForwardedCall {
  return { tag: 0, method, params, app, userId, session: id, deviceId, byBackend: false, subscribed: false };
}
