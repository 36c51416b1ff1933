import { SettingError } from "../../../common/config/settings.js";
import { Dependencies, probeOf } from "../../../common/dependencies.js";
import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import { CallOrder } from "../../api/call-order.js";
import { DEFAULT_APP, type App } from "../../auth/apps.js";
import type { Caller } from "../../auth/caller.js";
import type { Deps } from "./deps.js";
import { BeforeSendHook } from "./hook.js";
import { postingIn, type Place, type Writing } from "./rules.js";
import type { OptionalQuestion } from "./settings.js";
import { forbiddenWord, type Screened, type WordFilter } from "./word-filter.js";
import type { WordFilters } from "./word-filters.js";

/** The text to store, or an error. A command throws that error only after checking for a retry and for permission. */
export type Verdict = Screened | Error;

export interface ModerationRequest {
  ref: ConversationRef;
  caller: Caller;
  text: string;
  /** It opens a stream. */
  isStreaming: boolean;
  /** The other fields for the hook. They are built only if there is a hook. */
  details: () => object | Promise<object>;
}

type Start = (request: object) => object | Promise<object>;

/** One app's word filter and hook. They check what is written in a user's name, and never what the system writes. */
export class Moderator {
  readonly hook: BeforeSendHook | undefined;
  private readonly order = new CallOrder();

  constructor(
    private readonly deps: Deps,
    private readonly app: App,
    private readonly filters: WordFilters,
  ) {
    this.hook = hookOf(deps, app);
  }

  get filter(): WordFilter | undefined {
    return this.filters.of(this.app);
  }

  /** For a send or an edit. Calls `submit` in the order in which a conversation's arrived, however the hook answers. */
  review<Result>(request: ModerationRequest, submit: (verdict: Verdict) => Promise<Result>): Promise<Result> {
    const { ref, caller, text, details } = request;
    if (!this.hook) return submit(this.screen(request, text));
    const answer = caller.isSystem
      ? text
      : this.ask(this.hook, caller, postingIn(ref), text, details).catch((error: unknown) => error as Error);
    const start = (allowed: string | Error) =>
      submit(allowed instanceof Error ? allowed : this.screen(request, allowed));
    return this.order.after(caller, { conversationId: ref.id }, answer, start, ref.qualified);
  }

  /** For whatever else a user writes. Starts the call with the request as it may be stored, or refuses it. */
  judge(method: OptionalQuestion, writing: Writing, request: object, caller: Caller, start: Start) {
    const { hook } = this;
    const { text, place, details } = writing;
    const startWith = (allowed: string) => start(this.screenWriting(writing, allowed) ?? request);
    if (!hook?.isAskedAbout(method)) return this.pass(request, caller, () => startWith(text));
    const answer = this.ask(hook, caller, place, text, () => ({ method, ...details }));
    return this.order.after(caller, request, answer, startWith);
  }

  /** Presence shows a session's platform to others. One that would be changed or refused does not pass. */
  async passesPlatform(caller: Caller, platform: string): Promise<boolean> {
    const { hook, filter } = this;
    if (filter && filter.matchesIn(platform).length > 0) return false;
    if (!hook?.isAskedAbout("hello")) return true;
    try {
      return platform === (await this.ask(hook, caller, undefined, platform, () => ({ method: "hello" })));
    } catch (error) {
      if (error instanceof Refusal && error.reason === "CONTENT_REFUSED") return false;
      throw error;
    }
  }

  /** For a call that is not judged, and must not overtake one that waits for the hook. */
  pass(request: object, caller: Caller, start: () => object | Promise<object>) {
    return this.order.pass(caller, request, start);
  }

  private screen({ caller, isStreaming }: ModerationRequest, text: string): Verdict {
    try {
      return (caller.isSystem ? undefined : this.filter?.screen(text, isStreaming)) ?? { text, held: "" };
    } catch (refusal) {
      return refusal as Error;
    }
  }

  /** Returns a new request if the hook or the filter has changed its text. */
  private screenWriting({ field, text, withText }: Writing, allowed: string): object | undefined {
    const screened = this.filter?.screen(allowed, false, "", field).text ?? allowed;
    if (screened === text) return undefined;
    if (!withText) throw forbiddenWord(field);
    return withText(screened);
  }

  private async ask(
    hook: BeforeSendHook,
    caller: Caller,
    place: Place | undefined,
    text: string,
    details: ModerationRequest["details"],
  ): Promise<string> {
    if (place) await this.requirePermission(place, caller);
    const { userId: senderId, viaApiKey: byBackend } = caller;
    const origin = { app: this.app.name, conversationId: place?.ref.id ?? "", senderId, byBackend };
    return hook.ask({ ...origin, ...(await details()), text });
  }

  private async requirePermission({ ref, requireAllowed }: Place, caller: Caller): Promise<void> {
    const { reader, writer } = this.deps;
    // Made now, so that it follows the calls before this one, and none of those after it.
    const earlierStarted = this.order.earlierStarted(caller, { conversationId: ref.id });
    const stored = await reader.loadForPosting(ref, caller);
    try {
      requireAllowed(stored, caller, Date.now());
    } catch {
      // The caller's own `join` may not be committed yet, so the writer checks again in order.
      await earlierStarted;
      await writer.submit(ref, {
        caller,
        decide({ state, now }) {
          requireAllowed(state, caller, now);
          return { result: undefined };
        },
      });
    }
  }
}

function hookOf({ settings, metrics, log }: Deps, app: App): BeforeSendHook | undefined {
  const variables = app.name === DEFAULT_APP ? settings : undefined;
  const target = variables?.beforeSendUrl
    ? {
        url: variables.beforeSendUrl,
        timeoutMs: variables.beforeSendTimeoutMs,
        alsoAbout: variables.beforeSendAlsoAbout ?? [],
      }
    : app.beforeSend;
  if (!target) return undefined;
  const secret = variables?.webhookSecret ?? app.webhookSecret;
  const dependency = Dependencies.of(metrics).named(`before-send hook of app ${app.name}`, probeOf(target.url));
  if (secret) return new BeforeSendHook({ ...target, secret }, dependency, log.child({ app: app.name }));
  const missing = variables ? "TIDINGS_WEBHOOK_SECRET" : `TIDINGS_APPS_FILE: ${app.name}.webhookSecret`;
  throw new SettingError(`${missing}: is not set, and the before-send hook needs it to sign its requests`);
}

export class Moderators {
  private readonly all: Map<App, Moderator>;

  constructor(deps: Deps, filters: WordFilters) {
    this.all = new Map(deps.apps.all.map((app) => [app, new Moderator(deps, app, filters)]));
  }

  /** An app that has neither a filter nor a hook at present has none. */
  get(app: App): Moderator | undefined {
    const moderator = this.all.get(app)!;
    return (moderator.hook ?? moderator.filter) && moderator;
  }
}
