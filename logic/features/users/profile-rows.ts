import { decode } from "../../../common/codec/protobuf.js";
import { unqualify, type Qualified } from "../../../common/ids.js";
import { Profile, type VersionedProfile } from "../../../proto/gen/tidings/v1/people.js";
import { selectInChunks } from "../../database/bulk.js";
import type { Db } from "../../database/database.js";
import type { Tables } from "../../database/tables.js";

export const PROFILE_COLUMNS = ["user", "profile", "backend_data", "profile_version"] as const;

export function profileOf(user: Qualified, row?: Pick<Tables["users"], "profile" | "backend_data">): Profile {
  if (!row?.profile) return Profile.create({ userId: unqualify(user) });
  return { ...decode(Profile, row.profile), backendData: row.backend_data ?? undefined };
}

/** One for each user, in their order. */
export async function readVersionedProfiles(db: Db, users: Qualified[]): Promise<VersionedProfile[]> {
  const rows = await selectInChunks(users, (chunk) =>
    db.selectFrom("users").select(PROFILE_COLUMNS).where("user", "in", chunk),
  );
  const stored = new Map(rows.map((row) => [row.user, row]));
  return users.map((user) => {
    const row = stored.get(user);
    return { profile: profileOf(user, row), version: row?.profile_version ?? 0 };
  });
}

export async function readProfiles(db: Db, users: Qualified[]): Promise<Profile[]> {
  return (await readVersionedProfiles(db, users)).map(({ profile }) => profile!);
}
