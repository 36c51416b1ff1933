// An avatar is an upload that a profile or a conversation's settings name. It is kept for as long as they do.
import { Refusal } from "../../../../common/errors.js";
import { appOf, qualify, unqualify, type ConversationRef, type Qualified } from "../../../../common/ids.js";
import { bulkWrite, type ExtraWrite } from "../../../core/writer/command.js";
import { Conflict, type Db } from "../../../database/database.js";
import { discardUploads, findUpload, moveUpload, type UploadRow } from "../upload-rows.js";

/** No conversation's id begins so, which keeps an avatar from being sent as an attachment. */
const ADDRESS_PREFIX = "avatar:";
const OF_USER = "user:";

/** What the field `avatar` holds for an upload. */
export const avatarOf = (uploadId: string) => `tidings:${uploadId}`;
/** Undefined for an application's own value, such as a URL. */
export const uploadIdIn = (avatar: string | undefined) => /^tidings:([0-9a-f]{32})$/.exec(avatar ?? "")?.[1];

export const userAvatarAddress = (user: Qualified) => qualify(appOf(user), ADDRESS_PREFIX + OF_USER + unqualify(user));
export const conversationAvatarAddress = ({ app, id }: ConversationRef) => qualify(app, ADDRESS_PREFIX + id);
export const isAvatar = ({ address }: UploadRow) => unqualify(address).startsWith(ADDRESS_PREFIX);

/** The conversation whose avatar it is. Undefined if it is a user's. */
export function conversationIdOf({ address }: UploadRow): string | undefined {
  const subject = unqualify(address).slice(ADDRESS_PREFIX.length);
  return subject.startsWith(OF_USER) ? undefined : subject;
}

/** It has been made into an avatar, and not yet been set. */
export const isReady = (upload: UploadRow) => upload.state === "filled" && upload.picture !== null;

/** A profile's or a conversation's `avatar` goes from one value to another. */
export interface AvatarChange {
  address: Qualified;
  before: string | undefined;
  after: string | undefined;
}

export async function findAvatarUpload(db: Db, avatar: string | undefined): Promise<UploadRow | undefined> {
  const id = uploadIdIn(avatar);
  return id ? findUpload(db, id) : undefined;
}

/** `upload` is what `findAvatarUpload` gave for the new value. */
export function requireUsable({ address, before, after }: AvatarChange, upload: UploadRow | undefined): void {
  if (before === after || !uploadIdIn(after)) return;
  if (upload?.address === address && isReady(upload) && upload.due_at! > Date.now()) return;
  throw new Refusal("ATTACHMENT_NOT_FOUND", "This avatar has no bytes yet, has expired, or was uploaded for another.");
}

/** Keeps the new value's upload, and discards the old one's. */
export async function applyAvatarChange(db: Db, { address, before, after }: AvatarChange): Promise<void> {
  if (before === after) return;
  const [oldId, newId] = [uploadIdIn(before), uploadIdIn(after)];
  if (newId && !(await moveUpload(db, newId, "filled", { state: "sent", user: null, due_at: null })))
    throw new Conflict("an upload has gone");
  if (oldId) await discardUploads(db).where("id", "=", oldId).where("address", "=", address).execute();
}

const writeAvatarChange = bulkWrite<AvatarChange>(async ({ db }, changes) => {
  for (const change of changes) await applyAvatarChange(db, change);
});

/** What a command writes for a change. Nothing, if no upload is involved. */
export const avatarWrites = (change: AvatarChange): ExtraWrite[] =>
  change.before !== change.after && (uploadIdIn(change.before) ?? uploadIdIn(change.after))
    ? [writeAvatarChange(change)]
    : [];

/** The avatars that a user uploaded, also for groups. Of their files that are kept, only these have no message. */
export const discardAvatarsOf = (db: Db, user: Qualified) =>
  discardUploads(db).where("owner", "=", user).where("state", "=", "sent").where("conversation", "=", 0).execute();
