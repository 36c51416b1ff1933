/** A call of a known user that failed. */
export interface RefusedCall {
  app: string;
  userId: string;
  deviceId: string;
  /** Without its service, such as `send`. A refused token is `hello`. */
  method: string;
  error: unknown;
  /** Missing if the call was refused before it was read. */
  request?: object;
}

/** It runs for every refusal, also in a flood, so it must return quickly. */
export type RefusalListener = (call: RefusedCall) => void;
