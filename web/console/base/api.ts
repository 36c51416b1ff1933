// Calls the public `Admin` API. Paths are relative, so the console also works behind a proxy that adds a prefix.
import type { AdminDefinition } from "../../../proto/gen/tidings/v1/admin.js";
import type { Failure } from "../../../proto/gen/tidings/v1/basics.js";

/** Longer than the server takes to give up on a call. */
const TIMEOUT_MS = 30_000;

type Methods = AdminDefinition["methods"];
export type Method = keyof Methods;
export type Params<M extends Method> = Partial<ReturnType<Methods[M]["requestType"]["decode"]>>;
export type Result<M extends Method> = ReturnType<Methods[M]["responseType"]["decode"]>;
export type Call = <M extends Method>(method: M, params?: Params<M>) => Promise<Result<M>>;

class ApiError extends Error {
  constructor(
    readonly reason: string,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export const hasReason = (error: unknown, reason: string) => error instanceof ApiError && error.reason === reason;

async function requestOnce<T>(path: string, init: RequestInit): Promise<T> {
  const answer = await fetch(path, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) })
    .then(async (response) => ({ isOk: response.ok, body: (await response.json()) as T & { error?: Failure } }))
    .catch(() => undefined);
  if (answer?.isOk) return answer.body;
  const failure = answer?.body.error;
  if (!failure?.reason) throw new ApiError("NO_ANSWER", "The server did not answer. Check your connection to it.");
  throw new ApiError(failure.reason, failure.message, failure.retryAfterMs);
}

/** A call past the rate limit has done nothing, so it waits and goes again. */
export async function request<T>(path: string, init: RequestInit): Promise<T> {
  while (true) {
    try {
      return await requestOnce<T>(path, init);
    } catch (error) {
      if (!hasReason(error, "RATE_LIMITED")) throw error;
      await new Promise((resolve) => setTimeout(resolve, (error as ApiError).retryAfterMs));
    }
  }
}

/** `onEnded` is called when the server no longer knows the session. */
export function callerFor(token: string, app: string, onEnded: () => void): Call {
  const headers = { authorization: `Bearer ${token}`, "tidings-app": app };
  return async (method, params = {}) => {
    try {
      return await request(`../v1/admin/${method}`, { method: "POST", headers, body: JSON.stringify(params) });
    } catch (error) {
      if (hasReason(error, "TOKEN_INVALID")) onEnded();
      throw error;
    }
  };
}
