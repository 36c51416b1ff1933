// Edits and recalls.
import { Refusal } from "../../common/errors.js";
import { discardUpload } from "../attachments/uploads.js";
import type { Caller } from "../calls/caller.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import type { ExtraWrite, Situation } from "../log/change.js";
import type { MessageEvent } from "../log/revisions.js";
import type { ConversationState } from "../log/state.js";
import { decided } from "../membership/moves.js";
import { isModerator, requireMember, requireWriter } from "../membership/standing.js";
import type { Moderators, Verdict } from "../moderation/moderator.js";
import { isOnlyText } from "./compose.js";
import { mentionsRemoved } from "./mentions.js";
import { startScrubbing } from "./scrubbing.js";
import { requireMessage, requireUnrecalled } from "./targets.js";

function requireOwnAndRecent(
  { state, now }: Situation,
  caller: Caller,
  { senderId, sentAt }: MessageEvent,
  windowMs: number,
): void {
  if (senderId !== caller.userId) throw new Refusal("FORBIDDEN", "This message is not yours.");
  if (state.settings.forbidEdits)
    throw new Refusal("FORBIDDEN", "This conversation does not let messages be edited or recalled.");
  if (now - sentAt >= windowMs && !isModerator(state, caller)) throw new Refusal("TOO_LATE");
}

/** What goes when a message's content does, by recall or by erasure. */
export const blankingWrites = ({ key }: ConversationState, { seq, senderId, message }: MessageEvent): ExtraWrite[] => [
  ...mentionsRemoved(key, seq, senderId, message),
  ...(message.attachment ? [discardUpload(message.attachment.attachmentId)] : []),
];

export const editRows = ({ writer, limits }: Context, moderators: Moderators): Row[] => [
  writeRow(["chat/edit", "admin/edit"], (request, caller) => {
    const { seq } = request;
    const address = caller.addressIn(request);
    limits.content(request.text);
    const submit = (verdict?: Verdict) =>
      writer.submit(address, {
        caller,
        seqs: [seq],
        decide(situation) {
          const { state, now } = situation;
          requireWriter(state, caller, now);
          const target = requireUnrecalled(situation, caller, seq);
          const { message } = target;
          // Not even a moderator puts words into someone else's mouth.
          if (!caller.isBackend) requireOwnAndRecent(situation, caller, target, caller.app.editWindowMs);
          if (message.streaming) throw new Refusal("FORBIDDEN", "This message is still a stream. Finish it first.");
          if (verdict instanceof Error) throw verdict;
          const { text } = verdict ?? request;
          if (!text && isOnlyText(message.type, message.data, message.attachment))
            throw new Refusal("INVALID_FIELD", "text is empty. Recall the message instead.");
          limits.content(text, message.data);
          return decided(state, {
            events: text === message.text ? [] : [{ edited: { seq, text, streaming: false, editedAt: now } }],
          });
        },
      });
    const proposal = { address, caller, text: request.text, goesOn: false, details: () => ({ method: "edit", seq }) };
    return moderators.get(caller.app)?.review(proposal, submit) ?? submit();
  }),
];

export function recallRows(context: Context): Row[] {
  const scrub = startScrubbing(context);
  return [
    writeRow(["chat/recall", "admin/recall"], async (request, caller) => {
      const { seq } = request;
      const changed = await context.writer.submit(caller.addressIn(request), {
        caller,
        seqs: [seq],
        decide(situation) {
          const { state } = situation;
          requireMember(state, caller);
          const target = requireMessage(situation, caller, seq);
          if (target.message.recalled) return decided(state);
          if (!isModerator(state, caller)) requireOwnAndRecent(situation, caller, target, caller.app.recallWindowMs);
          return decided(state, { events: [{ recalled: { seq } }], writes: blankingWrites(state, target) });
        },
      });
      if (changed.seq) scrub();
      return changed;
    }),
  ];
}
