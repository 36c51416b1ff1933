import { Refusal } from "./errors.js";

/** An id with its app in front, as in `default/bob`. Whatever is shared between apps is keyed by these. */
export type Qualified = string & { readonly qualified: unique symbol };

/** An app's name has no slash, so the first one ends it. */
export const qualify = (app: string, id: string) => `${app}/${id}` as Qualified;
export const appOf = (id: Qualified) => id.slice(0, id.indexOf("/"));
export const unqualify = (id: Qualified) => id.slice(id.indexOf("/") + 1);

/** The sender of what the backend does in its own name. */
export const SYSTEM = "";

export const KINDS = ["private", "group", "room", "lobby"] as const;
export type Kind = (typeof KINDS)[number];

const MAX_ID_BYTES = 128;
const CONTROL_CHARACTER = /\p{Cc}/u;

export const isId = (id: string) =>
  id !== "" && (id.length * 3 <= MAX_ID_BYTES || Buffer.byteLength(id) <= MAX_ID_BYTES) && !CONTROL_CHARACTER.test(id);

/** Continues a sentence that begins with a field's name. */
export const NOT_AN_ID = `must be 1 to ${MAX_ID_BYTES} bytes of UTF-8 without control characters.`;

export function checkId(field: string, id: string): string {
  if (isId(id)) return id;
  throw new Refusal("INVALID_FIELD", `${field} ${NOT_AN_ID}`);
}

/** JavaScript compares UTF-16, which agrees with UTF-8 only below the surrogates. */
const HIGH_CHARACTER = /[\uD800-\uFFFF]/;
const inByteOrder = (a: string, b: string) =>
  HIGH_CHARACTER.test(a) ? Buffer.compare(Buffer.from(a), Buffer.from(b)) <= 0 : a <= b;

const escape = (id: string) => (/[%:]/.test(id) ? id.replaceAll("%", "%25").replaceAll(":", "%3A") : id);
const unescape = (id: string) => (id.includes("%") ? id.replaceAll("%3A", ":").replaceAll("%25", "%") : id);

const MAX_ABOUT_BYTES = 64;
/** The width of the columns that hold a conversation's qualified id. */
const MAX_CONVERSATION_ID_BYTES = 810;

/** Without `about`, it is the id of the two users' main chat. */
export function privateId(a: string, b: string, about = ""): string {
  const id = inByteOrder(a, b) ? `private:${escape(a)}:${escape(b)}` : `private:${escape(b)}:${escape(a)}`;
  return about ? `${id}:${escape(about)}` : id;
}

export const hasAbout = (conversationId: string) => /^private:[^:]*:[^:]*:/.test(conversationId);

/** The system's empty id sorts first, so it is always the first of the two. */
export const isSystemChat = (conversationId: string) => conversationId.startsWith("private::");

/** What a conversation's id says about it. */
export interface ConversationRef {
  app: string;
  id: string;
  qualified: Qualified;
  kind: Kind;
  /** A private chat's users: one when they write to themselves, or when the other side is the system. */
  users: readonly string[];
  /** Which of the two users' private chats it is. Empty for their main chat, and for the other kinds. */
  about: string;
}

const NO_USERS: readonly string[] = [];

function usersOfChat(a: string, b: string): string[] {
  if (a === b || b === SYSTEM) return [a];
  return a === SYSTEM ? [b] : [a, b];
}

function checkAbout(about: string, qualified: Qualified): void {
  if (Buffer.byteLength(about) > MAX_ABOUT_BYTES || CONTROL_CHARACTER.test(about))
    throw new Refusal(
      "INVALID_FIELD",
      `about must be up to ${MAX_ABOUT_BYTES} bytes of UTF-8 without control characters.`,
    );
  if (Buffer.byteLength(qualified) > MAX_CONVERSATION_ID_BYTES)
    throw new Refusal("INVALID_FIELD", "about is too long for these two users: the chat's id would not fit.");
}

export function privateChatRef(app: string, a: string, b: string, about = ""): ConversationRef {
  const id = privateId(a, b, about);
  const qualified = qualify(app, id);
  if (about) checkAbout(about, qualified);
  return { app, id, qualified, kind: "private", users: usersOfChat(a, b), about };
}

/** For a chat with `about`: the id of the two users' main chat, which holds their blocks and their friendship. */
export const mainChatOf = ({ qualified }: ConversationRef) =>
  qualified.slice(0, qualified.lastIndexOf(":")) as Qualified;

export function parseConversationRef(app: string, id: string): ConversationRef {
  const colon = id.indexOf(":");
  const kind = KINDS.find((known) => known.length === colon && id.startsWith(known));
  const rest = id.slice(colon + 1);
  if (kind === "private") {
    const [a = "", b = "", about = ""] = rest.split(":", 3);
    const userIds = [unescape(a), unescape(b)] as const;
    const ref = privateChatRef(app, ...userIds, unescape(about));
    if (ref.id === id && (a === SYSTEM || isId(userIds[0])) && isId(userIds[1])) return ref;
  } else if (kind && isId(rest)) {
    return { app, id, qualified: qualify(app, id), kind, users: NO_USERS, about: "" };
  }
  throw new Refusal(
    "INVALID_FIELD",
    "conversationId must be group:<id>, room:<id>, lobby:<id>, or private:<a>:<b> with the users in byte order, which :<about> may follow.",
  );
}

export const conversationRefOf = (id: Qualified) => parseConversationRef(appOf(id), unqualify(id));
