// Signed URLs for avatars, and who may fetch one.
import { Refusal, tooLarge } from "../../../../common/errors.js";
import { appOf, parseConversationRef } from "../../../../common/ids.js";
import { OWN_QUERIES, SHARED } from "../../../api/costs.js";
import { query, type Handler } from "../../../api/handler.js";
import { route, type Route } from "../../../api/route.js";
import type { Caller } from "../../../auth/caller.js";
import { requireAccess } from "../../../core/model/permissions.js";
import type { Deps } from "../deps.js";
import { readerNamed, serve } from "../download.js";
import { payerOf, type SignedUrls } from "../signed-urls.js";
import type { FileStore } from "../store.js";
import { findUpload, type UploadRow } from "../upload-rows.js";
import { conversationIdOf, isAvatar, isReady, uploadIdIn } from "./avatar-rows.js";

const DAY_MS = 86_400_000;
const MAX_AVATARS = 100;
/** Signing one takes about half as long as a send. */
const PER_LINK = 0.5;
/** An avatar's bytes never change, and a list shows many at once. */
const CACHE_CONTROL = "private, max-age=3600";

/** A link is the same all day, so that a browser's cache can serve it, and lasts through the next. */
const expiryOfLinks = () => (Math.floor(Date.now() / DAY_MS) + 2) * DAY_MS;

const linksCost = ({ avatars }: { avatars: string[] }) => SHARED + PER_LINK * avatars.length;

export const avatarLinkHandler = (urls: SignedUrls): Handler =>
  query(["chat/getAvatarUrls", "admin/getAvatarUrls"], linksCost, ({ avatars }, caller) => {
    if (avatars.length > MAX_AVATARS) throw tooLarge("avatars", MAX_AVATARS, "items");
    const reader = { app: caller.app.name, userId: caller.userId, payer: payerOf(caller) };
    const items = avatars.map((avatar, i) => {
      const id = uploadIdIn(avatar);
      if (!id) throw new Refusal("INVALID_FIELD", `avatars[${i}] is not a value that createUpload gave.`);
      return urls.make("avatar", { ...reader, id }, expiryOfLinks());
    });
    return { items };
  });

/** An avatar is for those who can read the profile or the settings that name it. Until it is set, only its uploader can. */
async function requireVisible({ reader }: Deps, upload: UploadRow | undefined, caller: Caller): Promise<UploadRow> {
  if (!upload || appOf(upload.address) !== caller.app.name || !isAvatar(upload))
    throw new Refusal("ATTACHMENT_NOT_FOUND");
  if (isReady(upload) && (caller.isSystem || upload.user === caller.user)) return upload;
  // A report keeps an avatar for the backend, even once it has been replaced.
  if (caller.isSystem && upload.holds > 0) return upload;
  if (upload.state !== "sent") throw new Refusal("ATTACHMENT_NOT_FOUND");
  const conversationId = conversationIdOf(upload);
  if (conversationId) {
    const [state] = await reader.load(parseConversationRef(caller.app.name, conversationId), caller.userId);
    requireAccess(state, caller);
  }
  return upload;
}

export const avatarRoute = (deps: Deps, urls: SignedUrls, requireStore: () => FileStore): Route =>
  route({
    methods: ["GET", "HEAD"],
    url: "/v1/avatar",
    budget: "files",
    cost: OWN_QUERIES,
    identify: ({ query }) => urls.read("avatar", query.link),
    async handle(claims, _request, reply) {
      const [caller, found] = await Promise.all([
        readerNamed(deps, claims),
        findUpload(deps.database.reads, claims.id),
      ]);
      const { id, size } = await requireVisible(deps, found, caller);
      const file = { id, size, name: "avatar.webp", contentType: "image/webp", cacheControl: CACHE_CONTROL };
      return serve(deps, requireStore(), file, reply);
    },
  });
