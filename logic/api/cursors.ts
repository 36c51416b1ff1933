import type { z } from "zod";
import { Refusal } from "../../common/errors.js";

/** Opaque to clients, but not secret or trusted: a cursor only says where to go on in what the caller may read anyway. */
export const toCursor = (position: unknown) => Buffer.from(JSON.stringify(position)).toString("base64url");

export const badCursor = (field = "cursor") =>
  new Refusal("INVALID_FIELD", `${field} is not one that this method gave. Start again without it.`);

export function fromCursor<T>(cursor: string, shape: z.ZodType<T>, field = "cursor"): T | undefined {
  if (!cursor) return undefined;
  try {
    return shape.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw badCursor(field);
  }
}

/** Makes a page from a query that asked for one row more than `shown` has. */
export const nextCursor = <Item>(rows: unknown[], shown: Item[], positionOf: (last: Item) => unknown) =>
  rows.length > shown.length ? toCursor(positionOf(shown.at(-1)!)) : "";
