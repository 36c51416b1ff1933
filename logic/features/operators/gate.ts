// Stands between an operator and the `Admin` methods: it checks the session and the role, and writes the audit trail.
import { LRUCache } from "lru-cache";
import type { CallOrigin } from "../../../common/cluster/router.js";
import type { Method } from "../../../common/codec/methods.js";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import { qualify } from "../../../common/ids.js";
import type { AuditEntry } from "../../../proto/gen/tidings/v1/operators.js";
import type { AdmitOperator } from "../../api/admit.js";
import { DEFAULT_APP } from "../../auth/apps.js";
import { bearerIn } from "../../auth/credentials.js";
import { targetsOfChange, targetsOfRead, type Subjects } from "./audit-entries.js";
import { newEntry, OK, saveEntries } from "./audit-trail.js";
import type { Deps } from "./deps.js";
import { allows, ruleOf, type Rule } from "./roles.js";
import { ALL_APPS, isSessionToken, requireSession, type Operator } from "./sessions.js";

/** Paging through a conversation is one reading of it, so a node records the same read only this often. */
const REPEAT_MS = 10 * 60_000;
const MAX_REMEMBERED = 10_000;

interface Call {
  operator: Operator;
  origin: CallOrigin;
  method: Method;
}

interface Result extends Subjects {
  lastMessage?: unknown;
  items?: Result[];
}

function forbidden({ role }: Operator, { name }: Method, rule: Rule): Refusal {
  if (!rule.role) return new Refusal("FORBIDDEN", `Only the backend may call ${name}, with its API key.`);
  return new Refusal("FORBIDDEN", `${name} needs the role ${rule.role}, and yours is ${role}.`);
}

export class OperatorGate {
  private readonly recorded = new LRUCache<string, true>({ max: MAX_REMEMBERED, ttl: REPEAT_MS });

  constructor(private readonly deps: Deps) {}

  readonly admit: AdmitOperator = (method, { authorization, app }) => {
    const token = bearerIn(authorization);
    return isSessionToken(token) ? this.check(method, token, app) : undefined;
  };

  private async check(method: Method, token: string, appName: string | undefined) {
    const { database, credentials } = this.deps;
    const operator = await requireSession(database.reads, token);
    // No app has an empty name, so an operator's limit is no user's.
    await credentials.spend(credentials.calls, qualify("", `${operator.app}/${operator.name}`));
    const allApps = operator.app === ALL_APPS;
    const origin = { app: this.appFor(operator, appName), userId: "", viaApiKey: true, allApps };
    const call = { operator, origin, method };

    const rule = ruleOf(method.name);
    if (!allows(operator.role, rule)) {
      const attempt = newEntry(operator, rule.role ? (rule.audit ?? "read") : "change", method.name, {});
      await this.recordOnce(call, [{ ...attempt, outcome: "FORBIDDEN" }]);
      throw forbidden(operator, method, rule);
    }
    const serve = { change: this.change, read: this.read, look: this.look }[rule.audit ?? "look"];
    return { origin, call: async (request: object) => encode(method.result, await serve(call, request)) };
  }

  private appFor(operator: Operator, given: string | undefined): string {
    const name = given ?? (operator.app || DEFAULT_APP);
    if (this.deps.apps.named(name) && (operator.app === ALL_APPS || operator.app === name)) return name;
    throw new Refusal("FORBIDDEN", "tidings-app names no app in which you have a role.");
  }

  /** A conversation's last message is left out, so that no message is seen without the audit trail saying so. */
  private readonly look = async ({ origin, method }: Call, request: object): Promise<Result> => {
    const result: Result = decode(method.result, await this.deps.router.callEncoded(origin, method.key, request));
    for (const each of [result, ...(result.items ?? [])]) if (each.lastMessage) each.lastMessage = undefined;
    return result;
  };

  /** The result is given only once the read is recorded. */
  private readonly read = async (call: Call, request: Subjects): Promise<Result> => {
    const result = await this.look(call, request);
    const entries = targetsOfRead(request, result).map((target) => ({
      ...newEntry(call.operator, "read", call.method.name, target),
      outcome: OK,
    }));
    await this.recordOnce(call, entries);
    return result;
  };

  /** The change is made only once it is recorded, so that no crash can hide it. Its outcome is added afterwards. */
  private readonly change = async (call: Call, request: Subjects): Promise<Result> => {
    const { database, limits, log } = this.deps;
    const { operator, origin, method } = call;
    limits.count("userIds", request.userIds ?? []);
    const entries = targetsOfChange(method.name, request).map((each) =>
      newEntry(operator, "change", method.name, each),
    );
    await saveEntries(database.writes, origin.app, entries);

    async function complete(outcome: string, result?: Result): Promise<void> {
      const targets = targetsOfChange(method.name, request, result);
      const completed = entries.map((entry, i) => ({ ...entry, ...targets[i], outcome }));
      await saveEntries(database.writes, origin.app, completed).catch((error: unknown) =>
        log.error({ err: error, method: method.name }, "could not add an outcome to the audit trail"),
      );
    }

    try {
      const result = await this.look(call, request);
      await complete(OK, result);
      return result;
    } catch (error) {
      await complete(error instanceof Refusal ? error.reason : "INTERNAL");
      throw error;
    }
  };

  private async recordOnce({ origin: { app } }: Call, entries: AuditEntry[]): Promise<void> {
    const keyOf = (entry: AuditEntry) => JSON.stringify([app, { ...entry, entryId: "", at: 0 }]);
    const unrecorded = entries.filter((entry) => !this.recorded.has(keyOf(entry)));
    await saveEntries(this.deps.database.writes, app, unrecorded);
    for (const entry of unrecorded) this.recorded.set(keyOf(entry), true);
  }
}
