import { KeyedMutex } from "../../common/async/keyed-mutex.js";
import { privateId } from "../../common/ids.js";
import type { Caller } from "../auth/caller.js";

/** The fields by which a request names what it is about. */
interface Address {
  conversationId?: string;
  to?: string;
  about?: string;
  userId?: string;
}

/** A call about another user, such as a friend request, belongs to the two users' private chat. */
function placeOf(caller: Caller, { conversationId, to, about, userId }: Address): string {
  const otherId = to || (userId !== caller.userId && userId);
  return conversationId || (otherId ? privateId(caller.userId, otherId, about) : "");
}

/** All that a backend does in a conversation is one line, also when it acts as several users. */
const lineOf = ({ app, viaApiKey, userId }: Caller, place: string) =>
  `${app.name}\n${viaApiKey && place ? "" : userId}\n${place}`;

/**
 * Keeps a caller's calls about one conversation in order, while some of them must wait for something before they start.
 * The waits run side by side.
 */
export class CallOrder {
  private readonly mutex = new KeyedMutex();

  get isIdle(): boolean {
    return this.mutex.isIdle;
  }

  /** Starts a call that has nothing of its own to wait for. That is at once, unless an earlier call still waits. */
  pass<Result>(caller: Caller, request: object, start: () => Result | Promise<Result>): Result | Promise<Result> {
    if (this.isIdle || !this.earlierStarted(caller, request)) return start();
    return this.after(caller, request, undefined, start);
  }

  /** Resolves once the calls that are in the caller's line now have started. */
  earlierStarted(caller: Caller, request: object): Promise<unknown> | undefined {
    return this.mutex.lastOf(lineOf(caller, placeOf(caller, request)));
  }

  /** Starts a call once it is `prepared`, and after the earlier calls. `sharedLine` also orders it among other callers'. */
  async after<Prepared, Result>(
    caller: Caller,
    request: object,
    prepared: Prepared | Promise<Prepared>,
    start: (prepared: Prepared) => Result | Promise<Result>,
    sharedLine?: string,
  ): Promise<Result> {
    const place = placeOf(caller, request);
    const line = lineOf(caller, place);
    // Outside a conversation no writer keeps the order, so the next call waits for this one's end.
    if (!place) return this.mutex.run(line, prepared, start);
    const lines = sharedLine ? [line, sharedLine] : line;
    // The promise is wrapped in an object, so that the line is released now and not after the commit.
    const { finished } = await this.mutex.run(lines, prepared, (value) => ({ finished: start(value) }));
    return finished;
  }
}
