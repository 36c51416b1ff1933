// A client emits only the messages that were stored after some time ("live"), and treats earlier ones as history.
// This file finds where the history ends in a conversation that the client has no cursor for.
import type { Conversation } from "../../../proto/gen/tidings/v1/conversations.js";
import type { Context } from "../connection/context.js";
import { MAX_CLOCK_SKEW_MS } from "../model/list-order.js";
import { isAccessDenied } from "./gap-fetcher.js";

function isLive({ clock }: Context, sentAt: number, liveSince: number): boolean {
  return sentAt >= Math.floor(liveSince) && sentAt <= (clock.now() ?? Infinity) + MAX_CLOCK_SKEW_MS;
}

/** `liveSince` is a time on the server's clock. */
export function hasLiveMessage(context: Context, conversation: Conversation, liveSince: number): boolean {
  const { activeAt, lastMessage, lastReplyAt = 0 } = conversation;
  return isLive(context, Math.max(lastMessage?.sentAt ?? activeAt, lastReplyAt), liveSince);
}

/** Returns the `seq` of the last event before `liveSince`. */
export async function findHistoryEnd(
  context: Context,
  conversation: Conversation,
  liveSince: number,
  signal: AbortSignal,
): Promise<number> {
  const { connection, tasks } = context;
  const { conversationId, maxSeq } = conversation;
  if (!hasLiveMessage(context, conversation, liveSince)) return maxSeq;
  let beforeSeq = maxSeq + 1;
  while (true) {
    const page = await connection.call("pull", { conversationId, beforeSeq }, { signal }).catch((error: unknown) => {
      if (!isAccessDenied(error) || tasks.ended) throw error;
    });
    if (!page) return maxSeq;
    // An event that the user may not see has no time.
    const old = page.items.findLast(({ sentAt }) => sentAt > 0 && !isLive(context, sentAt, liveSince));
    if (old || page.isCompleted) return old?.seq ?? 0;
    beforeSeq = page.minSeq;
  }
}
