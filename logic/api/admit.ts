// What HTTP and gRPC do alike with a call: learn who makes it, and then pass it on.
import type { Counter } from "prom-client";
import type { CallOrigin, Router } from "../../common/cluster/router.js";
import type { Method } from "../../common/codec/methods.js";
import { Refusal } from "../../common/errors.js";
import type { AuthHeaders, Credentials } from "../auth/credentials.js";

/** A caller who may make a call. */
export interface Admitted {
  origin: CallOrigin;
  /** Makes it, and resolves with its encoded result. */
  call: (request: object) => Promise<Uint8Array>;
}

/** Returns undefined if the credential is not an operator's. */
export type AdmitOperator = (method: Method, headers: AuthHeaders) => Promise<Admitted> | undefined;

export interface AdmitDeps {
  credentials: Credentials;
  router: Router;
  admitOperator: AdmitOperator;
  /** The method table counts only those of the calls that reach it. */
  refusals: Counter;
}

export async function admitCaller(
  { credentials, router, admitOperator, refusals }: AdmitDeps,
  method: Method,
  headers: AuthHeaders,
  isPrivatePort: boolean,
): Promise<Admitted> {
  try {
    const operator = method.service === "admin" && admitOperator(method, headers);
    if (operator) return await operator;
    const origin = await credentials.originOf(method, headers, isPrivatePort);
    return { origin, call: (request) => router.callEncoded(origin, method.key, request) };
  } catch (error) {
    if (error instanceof Refusal) refusals.inc({ reason: error.reason });
    throw error;
  }
}
