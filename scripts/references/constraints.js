// What proto3 cannot say: which fields a request must have, and which values a text may take.
// test/docs/constraints.test.ts holds the requests' part to what the server does.
import { CATALOGUE, HTTP_CODES } from "../../dist/common/errors.js";
import { KINDS } from "../../dist/common/ids.js";
import { LISTS } from "../../dist/logic/core/user-lists/user-lists.js";
import { OPERATOR_ROLES } from "../../dist/logic/features/operators/roles.js";
import { AUDIT_KINDS } from "../../dist/logic/features/operators/tables.js";
import { messageNamed } from "./declarations.js";

const CONVERSATION = ["conversationId"];
const MESSAGE = ["conversationId", "seq"];
const USER = ["userId"];

/** A field is here only if every method that takes the message needs it. Comments name those of which one is needed. */
const REQUIRED = {
  ActOnReportRequest: ["reportId"],
  AppendStreamRequest: MESSAGE,
  BanRequest: CONVERSATION,
  BanUserRequest: USER,
  ConversationRequest: CONVERSATION,
  CreateConsoleLinkRequest: ["name", "role"],
  DownloadRequest: MESSAGE,
  EditRequest: MESSAGE,
  ExplainRequest: USER,
  ExportUserRequest: USER,
  FindConversationsRequest: ["kind"],
  FindMessageRequest: ["messageId"],
  FinishStreamRequest: MESSAGE,
  FollowThreadRequest: [...CONVERSATION, "threadSeq"],
  GetMessagesRequest: CONVERSATION,
  ListAllRequest: ["kind"],
  ListMembersRequest: CONVERSATION,
  ListSanctionedRequest: ["state"],
  ListUserConversationsRequest: USER,
  MarkReadRequest: CONVERSATION,
  MembersRequest: CONVERSATION,
  PinRequest: MESSAGE,
  PullListRequest: ["list"],
  PullRequest: CONVERSATION,
  ReactRequest: [...MESSAGE, "emoji"],
  ReadByRequest: MESSAGE,
  RegisterDeviceRequest: ["provider", "token"],
  RequestFriendRequest: USER,
  ResolveReportRequest: ["reportId"],
  SearchRequest: ["query"],
  SendRequest: ["clientId"],
  SendToManyRequest: ["message"],
  SeqRequest: MESSAGE,
  SetPreferencesRequest: CONVERSATION,
  SetRemarkRequest: USER,
  SetRoleRequest: [...CONVERSATION, ...USER, "role"],
  SignOutOperatorRequest: ["name"],
  SignOutRequest: USER,
  SilenceRequest: [...CONVERSATION, ...USER],
  SilenceUserRequest: USER,
  TypingRequest: CONVERSATION,
  UpdateConversationRequest: CONVERSATION,
  UserRequest: USER,
};

const MEMBER_ROLES = ["owner", "admin", "member"];
const PLACES = ["group", "room", "lobby"];
const DEVICE_PROVIDERS = ["apns", "fcm", "webpush"];
const PROVIDERS = [...DEVICE_PROVIDERS, "webhook"];
const ENVIRONMENTS = ["", "production", "sandbox"];
const FILTER_ACTIONS = ["mask", "refuse"];

/** The empty text is listed where a result may have it. A request means it by leaving the field out. */
const CHOICES = {
  ActOnReportRequest: { sanction: ["silence", "ban"] },
  AuditEntry: { role: OPERATOR_ROLES, kind: AUDIT_KINDS },
  Conversation: { kind: KINDS, state: ["member", "none"], role: MEMBER_ROLES },
  CreateConsoleLinkRequest: { role: OPERATOR_ROLES },
  DeadLetterInfo: { kind: ["deliveries", "notifications"] },
  DeviceInfo: { provider: DEVICE_PROVIDERS, environment: ENVIRONMENTS },
  ExplanationStep: {
    topic: ["access", "connection", "delivery", "read", "notification", "reminder"],
    outcome: ["yes", "no", "pending", "unknown"],
  },
  Failure: { status: Object.keys(HTTP_CODES), reason: Object.keys(CATALOGUE) },
  FeedStatus: { destination: ["webhook", "stream", "off"] },
  FindConversationsRequest: { kind: PLACES },
  Job: { kind: ["erase", "delete", "close", "unlist", "prune"] },
  JoinResponse: { state: ["member", "requested"] },
  ListAllRequest: { kind: PLACES },
  ListAuditRequest: { kind: AUDIT_KINDS },
  ListConversationsRequest: { kind: ["private", "group", "room"] },
  ListItem: { list: LISTS },
  ListMembersRequest: { state: ["member", "invited", "requested", "banned", "silenced"] },
  ListReportsRequest: { state: ["open", "resolved"] },
  ListSanctionedRequest: { state: ["banned", "silenced"] },
  LobbyStatus: { gear: ["push", "pull"] },
  Member: { role: MEMBER_ROLES },
  MemberChanged: { role: MEMBER_ROLES, state: ["invited", "requested", "none"] },
  NodeStatus: { tier: ["connect", "logic", "push", "standalone"] },
  NotificationAttempt: { provider: PROVIDERS, result: ["sent", "refused", "gone", "retry", "abandoned", "noDevice"] },
  OperatorSession: { role: OPERATOR_ROLES, state: ["link", "session"] },
  ProviderStatus: { provider: PROVIDERS, state: ["working", "failing", "idle"] },
  PullListRequest: { list: LISTS },
  RegisterDeviceRequest: { provider: DEVICE_PROVIDERS, environment: ENVIRONMENTS },
  Report: { state: ["", "open", "resolved"] },
  Sanction: { kind: ["ban", "silence"] },
  SetRoleRequest: { role: MEMBER_ROLES },
  Settings: { joinPolicy: ["invite", "approval", "open"] },
  SetWordFilterRequest: { action: FILTER_ACTIONS },
  WordList: { action: FILTER_ACTIONS, source: ["api", "file", "none"] },
};

const namedFields = [
  ...Object.entries(REQUIRED),
  ...Object.entries(CHOICES).map(([name, fields]) => [name, Object.keys(fields)]),
];
for (const [message, fields] of namedFields)
  for (const field of fields)
    if (!messageNamed(message)?.field[field]) throw new Error(`There is no field ${message}.${field}.`);

export const requiredIn = (request) => REQUIRED[request.name];
export const choicesOf = (field) => CHOICES[field.parent.name]?.[field.jsonName];
