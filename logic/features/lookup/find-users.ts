import { z } from "zod";
import { encode } from "../../../common/codec/protobuf.js";
import { qualify, unqualify, type Qualified } from "../../../common/ids.js";
import { Profile } from "../../../proto/gen/tidings/v1/people.js";
import { WHOLE_PAGE } from "../../api/costs.js";
import { fromCursor, toCursor } from "../../api/cursors.js";
import { query, type Handler } from "../../api/handler.js";
import type { Db } from "../../database/database.js";
import { endOfApp } from "../users/id-range.js";
import { readProfiles } from "../users/profile-rows.js";
import type { Deps } from "./deps.js";
import { checkQuery, endOfPrefix, inByteOrder, isInName, mayHaveName, mergeIds, STRETCH_ROWS } from "./name-scan.js";

const usersOf = (rows: { user: Qualified }[]) => rows.map(({ user }) => user);

/** No table has every user: one who never set a profile is only a member, or has only been connected. */
function findByIdStart(db: Db, start: Qualified, after: Qualified, limit: number): Promise<Qualified[][]> {
  const isFirstPage = inByteOrder(start, after) > 0;
  const inRange = (table: "users" | "members" | "presence") =>
    db
      .selectFrom(table)
      .select("user")
      .where("user", isFirstPage ? ">=" : ">", isFirstPage ? start : after)
      .where("user", "<", endOfPrefix(start))
      .orderBy("user")
      .limit(limit);
  const queries = [
    inRange("users").where("profile", "is not", null),
    inRange("members").distinct().where("from_seq", ">", 0).where("to_seq", "=", 0),
    inRange("presence"),
  ];
  return Promise.all(queries.map((each) => each.execute().then(usersOf)));
}

async function findByName(db: Db, app: string, name: string, after: Qualified, limit: number) {
  const rest = db.selectFrom("users").select("user").where("user", ">", after).orderBy("user");
  const end = await rest.where("user", "<", endOfApp(app)).limit(1).offset(STRETCH_ROWS).executeTakeFirst();
  const stretch = end ? rest.where("user", "<=", end.user) : rest.where("user", "<", endOfApp(app));
  const users = usersOf(await stretch.where(mayHaveName("profile", name)).limit(limit).execute());
  return { users, stretchEnd: end?.user };
}

export const findUsersHandler = ({ database: { reads }, limits }: Deps): Handler =>
  query(["admin/findUsers"], WHOLE_PAGE, async (request, { app }) => {
    const wanted = checkQuery(request.query);
    const limit = limits.pageSize(request.limit);
    const after = qualify(app.name, fromCursor(request.cursor, z.string()) ?? "");
    const [byId, byName] = await Promise.all([
      findByIdStart(reads, qualify(app.name, wanted), after, limit + 1),
      wanted ? findByName(reads, app.name, wanted, after, limit + 1) : undefined,
    ]);
    const { ids, next } = mergeIds([...byId, byName?.users ?? []], limit, byName?.stretchEnd);
    const profiles = await readProfiles(reads, ids);
    const found = profiles.filter(({ userId, name }) => userId.startsWith(wanted) || isInName(wanted, name));
    const items = limits.fitPage(found, (profile) => encode(Profile, profile).length);
    const lastId = items.length < found.length ? items.at(-1)!.userId : next && unqualify(next);
    return { items, nextCursor: lastId ? toCursor(lastId) : "" };
  });
