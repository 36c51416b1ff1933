// The lines that bring in another system's history. docs/operating/data.md describes them.
import { z } from "zod";
import { readDataJson } from "../../common/codec/data-json.js";
import { isId, NOT_AN_ID } from "../../common/ids.js";
import { checkChoice } from "../core/model/limits.js";
import { refuse, type Line } from "./line-file.js";

/** As milliseconds this is 1973, and as seconds it is far in the future. */
const EARLIEST_MS = 1e11;
const ISO_TIME = z.iso.datetime({ offset: true });

// Each error message continues a sentence that begins with the field's name.
const NOT_A_STRING = "must be a string.";
const LONE_SURROGATE = "has a lone surrogate, which UTF-8 cannot hold.";

const text = z.string(NOT_A_STRING).refine((value) => value.isWellFormed(), LONE_SURROGATE);
const flag = z.boolean("must be true or false.");
const bytes = z
  .base64("must be base64. To give a JSON object instead, use dataJson.")
  .transform((value) => Buffer.from(value, "base64"));

function problemWithId(value: unknown): string | undefined {
  if (typeof value === "number")
    return Number.isSafeInteger(value) ? undefined : "would lose digits as a number. Put it in quotes.";
  if (typeof value !== "string") return NOT_A_STRING;
  if (!value.isWellFormed()) return LONE_SURROGATE;
  return isId(value) ? undefined : NOT_AN_ID;
}

/** Takes numbers too, since many systems number their users and messages. */
const idSchema = (mayBeEmpty: boolean) =>
  z
    .custom<string | number>((value) => (mayBeEmpty && value === "") || !problemWithId(value), {
      error: ({ input }) => problemWithId(input),
    })
    .transform(String);
const id = idSchema(false);
const idOrEmpty = idSchema(true);

/** Also takes the spellings of SQL dumps, such as `2021-03-04 05:06:07+01`. A time with no zone would be a guess. */
function msIn(json: unknown): number | undefined {
  if (typeof json === "number") return Math.floor(json);
  if (typeof json !== "string") return undefined;
  if (/^\d+$/.test(json)) return Number(json);
  const iso = json
    .replace(" ", "T")
    .replace(/([+-]\d\d)(\d\d)?$/, (_, hours: string, minutes?: string) => `${hours}:${minutes ?? "00"}`);
  return ISO_TIME.safeParse(iso).success ? Date.parse(iso) : undefined;
}

const time = z.transform(msIn).pipe(
  z
    .number("must be epoch milliseconds, or a time with its zone such as 2021-03-04T05:06:07Z.")
    .min(EARLIEST_MS, "is before 1973. If it counts seconds, multiply it by 1000.")
    .refine((ms) => ms <= Date.now(), "is in the future."),
);

/** Nulls are dropped, since an outer join gives null for a user who is gone. */
const listOf = <Item extends z.ZodType>(item: Item) =>
  z.array(item.nullable(), "must be a list.").transform((items) => items.filter((each) => each !== null));

const objectOf = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: ({ code }) =>
      code === "unrecognized_keys"
        ? `is not a field here (known: ${Object.keys(shape).join(", ")}).`
        : "must be an object.",
  });

const withData = <Fields extends { data?: Buffer; dataJson?: unknown }>({ dataJson, ...fields }: Fields) => ({
  ...fields,
  data: fields.data ?? (dataJson === undefined ? undefined : readDataJson(dataJson, "dataJson")),
});

const LINES = {
  user: objectOf({
    type: z.literal("user"),
    userId: id,
    name: text.optional(),
    avatar: text.optional(),
    data: bytes.optional(),
    dataJson: z.unknown().optional(),
  }).transform(withData),
  conversation: objectOf({
    type: z.literal("conversation"),
    conversationId: text,
    name: text.optional(),
    ownerId: id.optional(),
    memberIds: listOf(id).optional(),
    createdAt: time.optional(),
    settings: z.unknown().optional(),
  }),
  member: objectOf({
    type: z.literal("member"),
    conversationId: text,
    userId: id,
    role: z.enum(["owner", "admin", "member"], "must be one of: owner, admin, member.").optional(),
    joinedAt: time.optional(),
    leftAt: time.optional(),
  }),
  message: objectOf({
    type: z.literal("message"),
    // An empty one is the system.
    senderId: idOrEmpty,
    sentAt: time,
    to: id.optional(),
    about: idOrEmpty.optional(),
    conversationId: text.optional(),
    text: text.optional(),
    id: id.optional(),
    // Some systems write an empty one for "no reply".
    replyTo: idOrEmpty.optional(),
    thread: idOrEmpty.optional(),
    alsoToTimeline: flag.optional(),
    mentions: listOf(id).optional(),
    editedAt: time.optional(),
    recalled: flag.optional(),
    reactions: listOf(objectOf({ emoji: id, userIds: listOf(id) })).optional(),
    messageType: id.optional(),
    data: bytes.optional(),
    dataJson: z.unknown().optional(),
  }).transform(withData),
  read: objectOf({
    type: z.literal("read"),
    userId: id,
    with: id.optional(),
    about: idOrEmpty.optional(),
    conversationId: text.optional(),
    upTo: id.optional(),
    at: time.optional(),
  }),
  friendship: objectOf({ type: z.literal("friendship"), userId: id, friendId: id, since: time.optional() }),
  block: objectOf({ type: z.literal("block"), userId: id, blockedId: id }),
};

type LineType = keyof typeof LINES;
const TYPES = Object.keys(LINES) as LineType[];

export type LineOf<Type extends LineType> = z.output<(typeof LINES)[Type]>;
export type HistoryLine = LineOf<LineType>;

/** One problem of a line. An unknown field comes first, since it is often the misspelling of a missing one. */
function describe(line: Line, issues: z.core.$ZodIssue[]): string {
  const unknown = issues.find((issue) => issue.code === "unrecognized_keys");
  if (unknown) return `${z.core.toDotPath([...unknown.path, unknown.keys[0]!])} ${unknown.message}`;
  const { path, message } = issues[0]!;
  const value = path.reduce<unknown>((parent, key) => (parent as Record<PropertyKey, unknown>)[key], line);
  return `${z.core.toDotPath(path)} ${value === undefined || value === null ? "is missing." : message}`;
}

export function parseHistoryLine(line: Line): HistoryLine {
  const wrapper = line.type === undefined && Object.keys(line).find((name) => Array.isArray(line[name]));
  if (wrapper) refuse(`type is missing. If "${wrapper}" holds the records, save that array as the whole file.`);
  if (line.type === "message" && line.senderId === null)
    refuse(
      'senderId is null. For a user who is gone, give an id that nobody can sign in with, such as "deleted-user".',
    );
  const schema = LINES[checkChoice("type", line.type as string, TYPES)];
  // A script that reads SQL writes null for what a row lacks.
  for (const name in line) if (line[name] === null) line[name] = undefined;
  const { data, error } = schema.safeParse(line);
  return data ?? refuse(describe(line, error.issues));
}
