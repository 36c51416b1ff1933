// Who may upload an avatar, and what becomes of its bytes.
import { KeyedMutex } from "../../../../common/async/keyed-mutex.js";
import { Refusal, tooLarge } from "../../../../common/errors.js";
import type { Qualified } from "../../../../common/ids.js";
import type { CreateUploadRequest } from "../../../../proto/gen/tidings/v1/attachments.js";
import type { Caller } from "../../../auth/caller.js";
import {
  requireCanManage,
  requireNotPrivate,
  requireUnlocked,
  requireUnsilenced,
  requireUsersMay,
} from "../../../core/model/permissions.js";
import type { Deps } from "../deps.js";
import type { PhotoDecoder } from "../photos/decoder.js";
import type { PhotoLoader } from "../photos/loader.js";
import { transferTimeout, type FileStore } from "../store.js";
import { storedPicture, type UploadRow } from "../upload-rows.js";
import { conversationAvatarAddress, userAvatarAddress } from "./avatar-rows.js";

const MAX_AVATAR_BYTES = 16 << 20;

/** Returns the address of a new avatar, if the caller may set one there. */
export async function avatarAddressIn(
  { reader, credentials, database }: Deps,
  request: CreateUploadRequest,
  caller: Caller,
): Promise<Qualified> {
  if (request.size > MAX_AVATAR_BYTES) throw tooLarge("An avatar", MAX_AVATAR_BYTES, "bytes");
  if (request.conversationId || request.to) {
    const ref = caller.conversationIn(request);
    const state = await reader.loadForPosting(ref, caller);
    // The backend uploads as some user, who need not be a moderator: a managed group may have none.
    if (caller.viaApiKey) requireNotPrivate(state, caller);
    else requireCanManage(state, caller, "admin");
    return conversationAvatarAddress(ref);
  }
  requireUsersMay(caller, "updateProfile");
  requireUnlocked(caller, "avatar");
  await credentials.revocations.loadSilences(database.reads, [caller]);
  requireUnsilenced(caller);
  return userAvatarAddress(caller.user);
}

/** Replaces an uploaded photo by a small square one. Each user has one worked on at a time, so that users take turns. */
export class AvatarMaker {
  private readonly users = new KeyedMutex();

  constructor(
    private readonly store: FileStore,
    private readonly loader: PhotoLoader,
    private readonly decoder: PhotoDecoder,
  ) {}

  /** Returns the changes to the upload's row. */
  make(upload: UploadRow): Promise<Partial<UploadRow>> {
    return this.users.run(upload.user!, undefined, async () => {
      const avatar = await this.loader.withBytes(upload, (file) => this.decoder.toAvatar(file));
      if (!avatar) throw new Refusal("INVALID_FIELD", "An avatar must be a JPEG, PNG, WebP, GIF or AVIF image.");
      await this.store.replace(upload.id, avatar, transferTimeout());
      return { size: avatar.length, name: "", content_type: "", picture: storedPicture({}) };
    });
  }
}
