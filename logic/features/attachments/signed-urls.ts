import { createHmac, timingSafeEqual } from "node:crypto";
import { Refusal } from "../../../common/errors.js";
import type { Identity } from "../../api/route.js";
import type { Caller } from "../../auth/caller.js";
import type { Deps } from "./deps.js";

/** What each kind of URL authorizes. */
interface Claims {
  upload: Identity & { id: string };
  download: Reader & { conversationId: string; seq: number; thumbnail?: boolean };
  avatar: Reader & { id: string };
}

/** Whose rights are checked each time that a URL is used. */
export type Reader = Identity & { app: string; userId: string };

export const payerOf = (caller: Caller) => (caller.viaApiKey ? undefined : caller.user);

/** URLs that need no other credential. Each carries `<claims>.<signature>`, has one purpose, and expires. */
export class SignedUrls {
  constructor(private readonly deps: Deps) {}

  make<Purpose extends keyof Claims>(purpose: Purpose, claims: Claims[Purpose], expiresAt: number) {
    const body = Buffer.from(JSON.stringify([claims, expiresAt])).toString("base64url");
    const query = `${body}.${this.sign(purpose, body)}`;
    return { url: `${this.deps.httpUrl}/v1/${purpose}?link=${query}`, expiresAt };
  }

  read<Purpose extends keyof Claims>(purpose: Purpose, link: unknown): Claims[Purpose] {
    const [body = "", signature = ""] = String(link).split(".");
    const given = Buffer.from(signature);
    const expected = Buffer.from(this.sign(purpose, body));
    if (given.length !== expected.length || !timingSafeEqual(given, expected))
      throw new Refusal("TOKEN_INVALID", "This link is not valid. Use it exactly as it was given.");
    const [claims, expiresAt] = JSON.parse(Buffer.from(body, "base64url").toString()) as [Claims[Purpose], number];
    if (expiresAt <= Date.now()) throw new Refusal("TOKEN_EXPIRED", "This link has expired. Ask for a new one.");
    return claims;
  }

  private sign(purpose: string, body: string): string {
    return createHmac("sha256", this.deps.installation.secret).update(`${purpose} link ${body}`).digest("base64url");
  }
}
