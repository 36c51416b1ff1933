// Which operator may call which `Admin` method, and what the audit trail records of it.
import type { MethodKey } from "../../../common/codec/methods.js";

/** Each may do all that those before it may. */
export const OPERATOR_ROLES = ["viewer", "moderator", "admin"] as const;
export type OperatorRole = (typeof OPERATOR_ROLES)[number];

type AdminMethod = MethodKey extends infer Key ? (Key extends `admin/${infer Name}` ? Name : never) : never;

export interface Rule {
  /** The least role that may call it. Without one, only the API key may. */
  role?: OperatorRole;
  audit?: "read" | "change";
}

/** It changes nothing, and shows no message. Operators get conversations without their `lastMessage`. */
const looks = (role: OperatorRole): Rule => ({ role });
/** It shows what users wrote, so the audit trail records whose conversations those were. */
const reads = (role: OperatorRole): Rule => ({ role, audit: "read" });
const changes = (role: OperatorRole): Rule => ({ role, audit: "change" });
/** With it, an operator could speak as a user or as another operator. */
const BACKEND_ONLY: Rule = {};

/** A method that is missing here does not compile. */
const RULES: Record<AdminMethod, Rule> = {
  send: changes("moderator"),
  sendToMany: changes("admin"),
  sendBatch: BACKEND_ONLY,
  broadcast: changes("admin"),
  pull: reads("moderator"),
  getMessages: reads("moderator"),
  search: reads("moderator"),
  findMessage: reads("moderator"),
  edit: BACKEND_ONLY,
  recall: changes("moderator"),
  pin: changes("moderator"),
  getDownloadUrl: reads("moderator"),
  getAvatarUrls: looks("viewer"),

  createGroup: changes("admin"),
  createRoom: changes("admin"),
  createLobby: changes("admin"),
  getConversation: looks("viewer"),
  listAll: looks("viewer"),
  findConversations: looks("viewer"),
  updateConversation: changes("admin"),
  addMembers: changes("admin"),
  removeMembers: changes("moderator"),
  listMembers: looks("viewer"),
  setRole: changes("admin"),
  silence: changes("moderator"),
  ban: changes("moderator"),
  unban: changes("moderator"),
  closeConversation: changes("admin"),
  deleteConversation: changes("admin"),
  getLobby: looks("viewer"),

  getProfiles: looks("viewer"),
  updateProfile: changes("admin"),
  listUsers: looks("viewer"),
  findUsers: looks("viewer"),
  listUserConversations: looks("viewer"),
  listDevices: looks("viewer"),
  exportUser: reads("admin"),
  eraseUser: changes("admin"),
  listJobs: looks("viewer"),

  getWordFilter: looks("viewer"),
  tryWordFilter: looks("moderator"),
  setWordFilter: changes("moderator"),
  listReports: reads("moderator"),
  resolveReport: changes("moderator"),
  actOnReport: changes("moderator"),

  getPresence: looks("viewer"),
  countOnline: looks("viewer"),
  listOnline: looks("viewer"),
  listSessions: looks("viewer"),
  signOut: changes("moderator"),
  banUser: changes("moderator"),
  silenceUser: changes("moderator"),
  getUser: looks("viewer"),
  listSanctioned: looks("viewer"),

  explain: looks("viewer"),
  getUserActivity: looks("viewer"),
  listProviders: looks("viewer"),
  testNotification: changes("moderator"),
  listDeadLetters: looks("viewer"),
  retryDeadLetters: changes("admin"),
  dropDeadLetters: changes("admin"),
  getFeedStatus: looks("viewer"),

  getTraffic: looks("viewer"),
  getHealth: looks("viewer"),
  createConsoleLink: BACKEND_ONLY,
  listOperatorSessions: looks("admin"),
  signOutOperator: changes("admin"),
  listAudit: looks("admin"),
};

const RULES_BY_NAME = new Map(Object.entries(RULES));

/** The build checks no types, so a method may still lack a rule. No operator may then call it. */
export const ruleOf = (method: string): Rule => RULES_BY_NAME.get(method) ?? BACKEND_ONLY;

export const allows = (role: OperatorRole, rule: Rule) =>
  rule.role !== undefined && OPERATOR_ROLES.indexOf(role) >= OPERATOR_ROLES.indexOf(rule.role);

export const methodsFor = (role: OperatorRole) =>
  [...RULES_BY_NAME.keys()].filter((name) => allows(role, ruleOf(name)));
