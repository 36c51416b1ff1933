import { sql } from "kysely";
import { z } from "zod";
import { encode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import { qualify, type Qualified } from "../../../common/ids.js";
import { Profile } from "../../../proto/gen/tidings/v1/people.js";
import { fromCursor, nextCursor } from "../../api/cursors.js";
import { lookupCost, OWN_QUERIES, pageCost } from "../../api/costs.js";
import { command, query, type Handler } from "../../api/handler.js";
import { validateProfileFields } from "../../core/model/limits.js";
import { requireUnlocked, requireUnsilenced, requireUsersMay } from "../../core/model/permissions.js";
import type { Transaction } from "../../core/outbox/transaction.js";
import type { Db } from "../../database/database.js";
import {
  applyAvatarChange,
  findAvatarUpload,
  requireUsable,
  userAvatarAddress,
} from "../attachments/avatars/avatar-rows.js";
import type { Deps } from "./deps.js";
import { endOfApp } from "./id-range.js";
import { announceNow, announceSoon } from "./profile-announcements.js";
import { PROFILE_COLUMNS, profileOf, readProfiles } from "./profile-rows.js";

/** An erased user keeps only their counter and tombstones. */
const IS_KNOWN = sql<boolean>`(profile is not null or
  (select 1 from list_items where list_items.user = users.user and removed = 0 limit 1) is not null)`;

const OWN_FIELDS = ["name", "avatar", "data"] as const;

const isSame = (a: Profile, b: Profile) => encode(Profile, a).equals(encode(Profile, b));

/** Makes the user's row and locks it, so that two changes to different fields both last. */
async function lockProfile(db: Db, user: Qualified): Promise<Profile> {
  await db
    .insertInto("users")
    .values({ user })
    .onConflict((conflict) => conflict.column("user").doUpdateSet({ user }))
    .execute();
  return (await readProfiles(db, [user]))[0]!;
}

/** With no `after`, it removes the profile. */
async function storeProfile(db: Db, user: Qualified, before: Profile, after: Profile | undefined): Promise<void> {
  const avatar = { address: userAvatarAddress(user), before: before.avatar, after: after?.avatar };
  requireUsable(avatar, await findAvatarUpload(db, avatar.after));
  await applyAvatarChange(db, avatar);
  await db
    .updateTable("users")
    .set({
      profile: after ? encode(Profile, { ...after, backendData: undefined }) : null,
      backend_data: after?.backendData ?? null,
      profile_version: sql`profile_version + 1`,
    })
    .where("user", "=", user)
    .execute();
}

export async function eraseProfile(transaction: Transaction, user: Qualified): Promise<void> {
  const { db } = transaction;
  const row = await db
    .selectFrom("users")
    .select(PROFILE_COLUMNS)
    .where("user", "=", user)
    .forUpdate()
    .executeTakeFirst();
  if (!row?.profile) return;
  await storeProfile(db, user, profileOf(user, row), undefined);
  await announceNow(transaction, user);
}

export const profileHandlers = ({ database, limits, transact, credentials }: Deps): Handler[] => [
  query(["chat/getProfiles", "admin/getProfiles"], lookupCost, async ({ userIds }, caller) => {
    const users = limits.ids("userIds", userIds).map((userId) => qualify(caller.app.name, userId));
    const items = await readProfiles(database.reads, users);
    const fitting = limits.fitPage(items, (profile) => encode(Profile, profile).length).length;
    if (fitting === items.length) return { items };
    throw new Refusal(
      "TOO_LARGE",
      `Only the first ${fitting} of these profiles fit in a page (TIDINGS_MAX_PAGE_BYTES).`,
    );
  }),

  command(["chat/updateProfile", "admin/updateProfile"], OWN_QUERIES, (request, caller) => {
    if (!caller.isSystem && request.userId && request.userId !== caller.userId)
      throw new Refusal("FORBIDDEN", "You may change only your own profile.");
    const user = caller.isSystem ? caller.userNamed("userId", request.userId) : caller.user;
    requireUsersMay(caller, "updateProfile");
    if (request.backendData && !caller.viaApiKey)
      throw new Refusal("FORBIDDEN", "Only the backend may set backendData.");
    validateProfileFields(request);
    return transact(async (transaction) => {
      const { db } = transaction;
      await credentials.revocations.loadSilences(db, [caller]);
      requireUnsilenced(caller);
      const before = await lockProfile(db, user);
      const {
        name = before.name,
        avatar = before.avatar,
        data = before.data,
        backendData = before.backendData,
      } = request;
      const after = {
        userId: before.userId,
        name,
        avatar,
        data,
        backendData: backendData?.length ? backendData : undefined,
      };
      // A locked field may be sent as it is, since a form sends all its fields.
      for (const field of OWN_FIELDS)
        if (!Buffer.from(before[field]).equals(Buffer.from(after[field]))) requireUnlocked(caller, field);
      await storeProfile(db, user, before, after);
      // The backend's change does not wait, since it may be taking an offensive name away.
      if (!isSame(before, after)) await (caller.isSystem ? announceNow : announceSoon)(transaction, user);
      return after;
    });
  }),

  query(["admin/listUsers"], pageCost(), async (request, { app }) => {
    const limit = limits.pageSize(request.limit);
    const rows = await database.reads
      .selectFrom("users")
      .select(PROFILE_COLUMNS)
      .where("user", ">", qualify(app.name, fromCursor(request.cursor, z.string()) ?? ""))
      .where("user", "<", endOfApp(app.name))
      .where(IS_KNOWN)
      .orderBy("user")
      .limit(limit + 1)
      .execute();
    const items = limits
      .fitPage(rows.slice(0, limit), (row) => (row.profile?.length ?? 0) + (row.backend_data?.length ?? 0))
      .map((row) => profileOf(row.user, row));
    return { items, nextCursor: nextCursor(rows, items, (last) => last.userId) };
  }),
];
