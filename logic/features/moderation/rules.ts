// What users write for each other besides messages. The handlers of these methods get only what has passed.
import { dataJsonOf } from "../../../common/codec/data-json.js";
import type { MethodKey, RequestOf } from "../../../common/codec/methods.js";
import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import type { CreateRequest } from "../../../proto/gen/tidings/v1/groups.js";
import type { Caller } from "../../auth/caller.js";
import { validateProfileFields } from "../../core/model/limits.js";
import { requireCanPost, requireRank } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import type { OptionalQuestion } from "./settings.js";

/** Where a call writes, and the check that its caller may. The hook is not asked about those who may not. */
export interface Place {
  ref: ConversationRef;
  requireAllowed: (state: ConversationState, caller: Caller, now: number) => void;
}

/** What one request writes for others. */
export interface Writing<Request = object> {
  /** What the text is, for a refusal's message. */
  field: string;
  /** What people read. The filter judges it, and the hook may rewrite it. */
  text: string;
  /** The request with another text. Without it, the text cannot be changed, only refused. */
  withText?: (text: string) => Request;
  /** What only the hook can judge. */
  details?: Record<string, unknown>;
  place?: Place;
}

/** Returns nothing for a request that writes nothing for others. */
type Rule<Request> = (request: Request, caller: Caller) => Writing<Request> | undefined;

/** `data` as the before-send hook gets it. */
export const dataInJson = (data: Uint8Array | undefined) => ({
  data: data && Buffer.from(data).toString("base64"),
  dataJson: dataJsonOf(data),
});

export const postingIn = (ref: ConversationRef): Place => ({ ref, requireAllowed: requireCanPost });

/** The name, picture and data of a conversation or a user. */
function looks<Request>(
  fields: { name?: string; avatar?: string; data?: Uint8Array },
  withText: (name: string) => Request,
  place?: Place,
): Writing<Request> | undefined {
  validateProfileFields(fields);
  const { name = "", avatar, data } = fields;
  if (!name && !avatar && !data?.length) return undefined;
  return { field: "name", text: name, withText, details: { avatar, ...dataInJson(data) }, place };
}

const creation: Rule<CreateRequest> = (request) =>
  looks({ ...request.settings, name: request.name || request.settings?.name }, (name) => ({
    ...request,
    name,
    settings: { ...request.settings, name },
  }));

function requireNoBlock({ meta }: ConversationState): void {
  if (meta.blockerIds.length > 0) throw new Refusal("BLOCKED");
}

/** Connect serves `hello`, and has its platform judged when it asks whose the token is. */
type JudgedMethod = Exclude<OptionalQuestion, "hello">;

const RULES: { [Name in JudgedMethod]: Rule<RequestOf<`chat/${Name}`>> } = {
  // A reaction is named by its text when it is taken back, so it is never altered, and that is never judged.
  react: (request, caller) =>
    request.remove
      ? undefined
      : {
          field: "reaction",
          text: request.emoji,
          details: { seq: request.seq },
          place: postingIn(caller.conversationIn(request)),
        },
  requestFriend: (request, caller) =>
    request.text
      ? {
          field: "greeting",
          text: request.text,
          withText: (text) => ({ ...request, text }),
          details: { userId: request.userId },
          place: { ref: caller.chatWith("userId", request.userId), requireAllowed: requireNoBlock },
        }
      : undefined,
  createGroup: creation,
  createRoom: creation,
  updateConversation: (request, caller) =>
    looks(request.settings ?? {}, (name) => ({ ...request, settings: { ...request.settings, name } }), {
      ref: caller.conversationIn(request),
      requireAllowed: (state) => requireRank(state, caller, "admin"),
    }),
  updateProfile: (request) => looks(request, (name) => ({ ...request, name })),
  // An avatar has no name, and is judged when it is set.
  createUpload: (request, caller) =>
    request.avatar
      ? undefined
      : {
          field: "file's name",
          text: request.name,
          withText: (name) => ({ ...request, name }),
          details: { attachment: { name: request.name, contentType: request.contentType, size: request.size } },
          place: postingIn(caller.conversationIn(request)),
        },
};

/** The rule for a handler that serves these methods, if it has one. */
export function ruleFor(methods: MethodKey[]): { method: OptionalQuestion; read: Rule<object> } | undefined {
  const method = (Object.keys(RULES) as JudgedMethod[]).find((name) => methods.includes(`chat/${name}`));
  return method && { method, read: RULES[method] as unknown as Rule<object> };
}
