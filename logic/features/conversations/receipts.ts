import { isSystemChat } from "../../../common/ids.js";
import type { Receipt } from "../../../proto/gen/tidings/v1/socket.js";
import { isPrivate } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { signalTo } from "../../core/outbox/deliveries.js";
import type { Transaction } from "../../core/outbox/transaction.js";
import type { View } from "../../core/reader/conversation-reader.js";

/** The other user of a private chat, or "". In a chat with oneself, the peer is oneself. */
export function peerOf({ state: { ref }, readerId }: View): string {
  if (!readerId || !isPrivate(ref) || isSystemChat(ref.id)) return "";
  return ref.users.find((userId) => userId !== readerId) ?? readerId;
}

/** Only a private chat has receipts, and a block stops them. A group would have too many, so it has `readBy` instead. */
export const hasReceipts = (state: ConversationState) =>
  state.ref.users.length === 2 && state.pairRules.blockerIds.length === 0;

/** Sends a receipt to the other user, if the chat has receipts. */
export function sendReceipt(
  transaction: Transaction,
  state: ConversationState,
  { userId, readSeq, readAt, deliveredSeq }: Omit<Receipt, "conversationId">,
): void {
  if (!hasReceipts(state)) return;
  const receipt = { conversationId: state.ref.id, userId, readSeq, readAt, deliveredSeq };
  for (const delivery of signalTo(state, { receipt }, { exceptUserId: userId })) transaction.deliver(delivery);
}
