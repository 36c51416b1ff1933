// Finds rows by a part of a name. Names are inside protobuf columns and have no index, so a call reads a bounded stretch.
import { sql, type Expression, type SqlBool } from "kysely";
import type { Qualified } from "../../../common/ids.js";
import { checkLength } from "../../core/model/limits.js";

/** The rows that one call may read. */
export const STRETCH_ROWS = 100_000;
const MAX_QUERY_LENGTH = 256;

export function checkQuery(query: string): string {
  checkLength("query", query, MAX_QUERY_LENGTH);
  return query;
}

/** Sorts after every id that begins with `start`, since no character has greater bytes. */
export const endOfPrefix = (start: Qualified) => `${start}\u{10FFFF}` as Qualified;

export const inByteOrder = (a: string, b: string) => Buffer.compare(Buffer.from(a), Buffer.from(b));

export const isInName = (query: string, name = "") => name.toLowerCase().includes(query.toLowerCase());

/**
 * The databases cannot fold the case of bytes, so this tries the ways in which names are written. It also matches the
 * column's other fields, so check each row with `isInName`.
 */
export function mayHaveName(column: string, query: string): Expression<SqlBool> {
  const lower = query.toLowerCase();
  const capitalize = (letters: RegExp) => lower.replace(letters, (letter) => letter.toUpperCase());
  const spellings = new Set([query, lower, query.toUpperCase(), capitalize(/^./u), capitalize(/(?<!\p{L})\p{L}/gu)]);
  const tests = [...spellings].map((spelling) => sql`instr(${sql.ref(column)}, ${Buffer.from(spelling)}) > 0`);
  return sql<SqlBool>`(${sql.join(tests, sql` or `)})`;
}

/**
 * Makes a page of candidates from lists that are each in order, and that have up to `limit` + 1 ids. None is known to
 * be complete past `stretchEnd`. `next` is the id after which to go on, if there may be more.
 */
export function mergeIds(lists: Qualified[][], limit: number, stretchEnd: Qualified | undefined) {
  const all = [...new Set(lists.flat())].sort(inByteOrder);
  const known = stretchEnd ? all.filter((id) => inByteOrder(id, stretchEnd) <= 0) : all;
  const ids = known.slice(0, limit);
  return { ids, next: known.length > limit ? ids.at(-1) : stretchEnd };
}
