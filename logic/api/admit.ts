// What HTTP and gRPC do alike with a call: learn who makes it, and then pass it on.
import type { CallOrigin, Router } from "../../common/cluster/router.js";
import type { Method } from "../../common/codec/methods.js";
import type { AuthHeaders } from "../auth/credentials.js";

/** A caller who may make a call. */
export interface Admitted {
  origin: CallOrigin;
  /** Makes it, and resolves with its encoded result. */
  call: (request: object) => ReturnType<Router["callEncoded"]>;
}

/** Returns undefined if the credential is not an operator's. `app` is the header `tidings-app`. */
export type AdmitOperator = (
  method: Method,
  headers: Pick<AuthHeaders, "authorization"> & { app: string | undefined },
) => Promise<Admitted> | undefined;
