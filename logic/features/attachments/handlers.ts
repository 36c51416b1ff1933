import { KeyedMutex } from "../../../common/async/keyed-mutex.js";
import type { ConversationRef, Qualified } from "../../../common/ids.js";
import { OWN_QUERIES, SHARED } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { requireCanPost, requireUsersMay } from "../../core/model/permissions.js";
import { avatarOf } from "./avatars/avatar-rows.js";
import { avatarAddressIn } from "./avatars/avatar-uploads.js";
import type { Deps } from "./deps.js";
import { visibleAttachment } from "./download.js";
import { payerOf, type SignedUrls } from "./signed-urls.js";
import type { FileStore } from "./store.js";
import { checkUpload, reserveUpload } from "./upload.js";

/** Returns the address of a new attachment, if the caller may write there. */
async function attachmentAddress({ reader }: Deps, ref: ConversationRef, caller: Caller): Promise<Qualified> {
  requireCanPost(await reader.loadForPosting(ref, caller), caller, Date.now());
  return ref.qualified;
}

export function createUploadHandler(deps: Deps, urls: SignedUrls, requireStore: () => FileStore): Handler {
  const mutex = new KeyedMutex();
  // A query, because it bypasses the writer's queue, and so only the read budget can limit it.
  return query(["chat/createUpload"], OWN_QUERIES, (request, caller) => {
    const ref = request.avatar ? undefined : caller.conversationIn(request);
    requireUsersMay(caller, "upload");
    checkUpload(deps, request);
    const allowed = ref ? attachmentAddress(deps, ref, caller) : avatarAddressIn(deps, request, caller);
    return mutex.run(caller.user, allowed, async (address) => {
      await requireStore().requireRoom(request.size);
      const { id, dueAt } = await reserveUpload(deps, caller, address, request);
      const link = urls.make("upload", { id, payer: payerOf(caller) }, dueAt);
      return { attachmentId: id, ...link, avatar: ref ? undefined : avatarOf(id) };
    });
  });
}

export const downloadUrlHandler = (deps: Deps, urls: SignedUrls, requireStore: () => FileStore): Handler =>
  query(["chat/getDownloadUrl", "admin/getDownloadUrl"], SHARED, async (request, caller) => {
    const { seq, thumbnail } = request;
    const ref = caller.conversationIn(request);
    await visibleAttachment(deps, ref, caller, seq);
    requireStore();
    const claims = { app: ref.app, userId: caller.userId, conversationId: ref.id, seq, thumbnail };
    return urls.make("download", { ...claims, payer: payerOf(caller) }, Date.now() + caller.app.downloadLinkMs);
  });
