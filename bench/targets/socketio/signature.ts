import { createHmac } from "node:crypto";

/** Stands in for a token: the same work to check, on a server that listens only on loopback. */
export const signatureOf = (user: string) => createHmac("sha256", "benchmark").update(user).digest("base64url");
