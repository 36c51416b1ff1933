import { Refusal } from "../../common/errors.js";
import {
  checkId,
  parseConversationRef,
  privateChatRef,
  qualify,
  SYSTEM,
  type ConversationRef,
  type Qualified,
} from "../../common/ids.js";
import type { Effect, ForwardedCall } from "../../proto/gen/tidings/internal/v1/tiers.js";
import type { App } from "./apps.js";

type Origin = Pick<
  ForwardedCall,
  "tag" | "userId" | "session" | "deviceId" | "viaApiKey" | "subscribed" | "issuedAt" | "allApps"
>;

const NO_CALL = { tag: 0, session: "", deviceId: "", subscribed: false };

/** Who makes a call. Its app comes from the credential, and every id in a request is qualified through it. */
export class Caller {
  /** Empty for the backend. */
  readonly userId: string;
  /** Empty unless the call came over WebSocket. */
  readonly session: string;
  /** With `session`, it names the call even when connect sends it again. */
  readonly tag: number;
  readonly deviceId: string;
  /** The backend makes the call, in its own name or as a user. */
  readonly viaApiKey: boolean;
  /** The session is already subscribed as this call's first round asked. */
  readonly subscribed: boolean;
  /** When their token was issued, or when the backend's call came. Undefined in the server's own calls. */
  readonly issuedAt: number | undefined;
  /** An operator makes the call, whose role holds in every app. */
  readonly allApps: boolean | undefined;
  /** Set by a handler, for the caller's own session. */
  effect: Partial<Effect> | undefined = undefined;
  /** Work that the method's declared cost cannot see, such as a large group's deliveries. Whoever does it adds it here. */
  extraCost = 0;
  /** Set while the call is running. The server's own calls have none. */
  ticket: { nextTurn(cost?: number): Promise<void>; becomeHeavy(cost: number): Promise<void> } | undefined = undefined;
  /** When their silence in the whole app ends. The writer loads it before each decision, and so does `loadForPosting`. */
  silencedUntil = 0;

  constructor(
    readonly app: App,
    origin: Origin,
    /** A forward adds the content that it stands for. */
    public requestBytes = 0,
  ) {
    this.userId = origin.userId;
    this.session = origin.session;
    this.tag = origin.tag;
    this.deviceId = origin.deviceId;
    this.viaApiKey = origin.viaApiKey;
    this.subscribed = origin.subscribed;
    this.issuedAt = origin.issuedAt;
    this.allApps = origin.allApps;
  }

  /** For what the server does by itself, with the backend's rights. */
  static system(app: App): Caller {
    return Caller.user(app, SYSTEM);
  }

  /** For what the server does by itself on a user's behalf. */
  static user(app: App, userId: string, requestBytes = 0): Caller {
    return new Caller(app, { ...NO_CALL, userId, viaApiKey: true }, requestBytes);
  }

  /** A user whose token is good, and who has no session yet. */
  static signingIn(app: App, userId: string): Caller {
    return new Caller(app, { ...NO_CALL, userId, viaApiKey: false });
  }

  get isSystem(): boolean {
    return this.userId === SYSTEM;
  }

  get user(): Qualified {
    return qualify(this.app.name, this.userId);
  }

  /** A long call waits here between its steps, so that other heavy calls have their turns, and light ones an idle node. */
  async nextTurn(cost?: number): Promise<void> {
    await this.ticket?.nextTurn(cost);
  }

  /** A call whose estimate was too low waits here for a turn among the heavy ones, unless it has one. */
  async becomeHeavy(cost: number): Promise<void> {
    await this.ticket?.becomeHeavy(cost);
  }

  /** Checks a user id from the request's `field`. */
  userNamed(field: string, userId: string): Qualified {
    return qualify(this.app.name, checkId(field, userId));
  }

  /** The conversation that a request names. */
  conversationIn({
    conversationId,
    to,
    about,
  }: {
    conversationId: string;
    to?: string;
    about?: string;
  }): ConversationRef {
    if (!to) {
      if (about)
        throw new Refusal("INVALID_FIELD", "about goes with to. A conversationId already says which chat it is.");
      if (conversationId || to === undefined) return parseConversationRef(this.app.name, conversationId);
      throw new Refusal("INVALID_FIELD", "Give either conversationId or to.");
    }
    if (conversationId) throw new Refusal("INVALID_FIELD", "Give either conversationId or to, not both.");
    return this.chatWith("to", to, about);
  }

  chatWith(field: string, userId: string, about = ""): ConversationRef {
    return privateChatRef(this.app.name, this.userId, checkId(field, userId), about);
  }
}
