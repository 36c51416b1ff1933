import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import type { Message } from "../../../proto/gen/tidings/v1/event.js";
import type { SendRequest, SendResponse } from "../../../proto/gen/tidings/v1/messages.js";
import { mentionsCost } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { requireCanPost, requireUsersMay } from "../../core/model/permissions.js";
import type { Command, Decision, DecisionContext, ExtraWrite } from "../../core/writer/command.js";
import { requireMessage, requireRoot } from "../../core/writer/find-message.js";
import { attachmentOf, findOwnUpload, findUpload, type UploadRow } from "../attachments/upload-rows.js";
import type { Moderator, Moderators, Verdict } from "../moderation/moderator.js";
import type { QuotaCheck } from "../quotas/quotas.js";
import { dataInJson } from "../moderation/rules.js";
import { dueAtOf } from "../streams/open-stream.js";
import { OPEN_STREAMS, openStreamRow } from "../streams/stream-rows.js";
import type { Streams } from "../streams/streams.js";
import type { Deps } from "./deps.js";
import { requireMayMentionAll } from "./mentions.js";
import { Opening } from "./opening.js";
import { requireSlowModeWait } from "./slow-mode.js";
import { messageIn } from "./validate.js";

function requireSendable(context: DecisionContext, caller: Caller, message: Message): void {
  const { replyToSeq, threadSeq, mentionAll } = message;
  const { state, now } = context;
  requireCanPost(state, caller, now);
  requireSlowModeWait(state, caller, now);
  if (mentionAll) requireMayMentionAll(state, caller);
  // A reply to a recalled message is allowed, since it may have been written before the recall.
  if (replyToSeq) requireMessage(context, caller, replyToSeq);
  if (threadSeq) requireRoot(context, caller, threadSeq);
}

/** Hears of each reply in a thread before it is submitted, and may refuse it. */
export type AdmitReply = (ref: ConversationRef, caller: Caller, mentions: string[]) => void;

/** A reply also reads its root, and writes rows for its thread and its followers. */
const sendCost = (request: SendRequest) => mentionsCost(request) * (request.threadSeq ? 2 : 1);

/** One send, as a command for the writer. */
class SendCommand implements Command<SendResponse> {
  readonly clientId: string;
  readonly seqs: number[] | undefined;
  readonly hasQueries: boolean;
  readonly load: Command<SendResponse>["load"];
  readonly preload: Command<SendResponse>["preload"];
  readonly preloadIfUnopened: Command<SendResponse>["preloadIfUnopened"];
  /** Only a stream has one. */
  readonly check: QuotaCheck | undefined;
  /** The latest decision stored a new message, and was not a retry of a stored one. */
  isNew = false;
  /** What the filter holds back of a stream's opening text. */
  held = "";
  private upload: UploadRow | undefined = undefined;

  constructor(
    private readonly deps: Deps,
    readonly caller: Caller,
    private readonly request: SendRequest,
    private readonly message: Message,
    private readonly verdict: Verdict | undefined,
    private readonly opening: Opening | undefined,
  ) {
    const { clientId, replyToSeq, threadSeq, attachmentId } = request;
    this.clientId = clientId;
    this.seqs = replyToSeq || threadSeq ? [replyToSeq, threadSeq].filter((seq) => seq > 0) : undefined;
    this.hasQueries = threadSeq > 0;
    this.load = attachmentId ? this.uploadLoader(attachmentId) : undefined;
    this.check = message.streaming ? deps.quotas.check(caller, [[OPEN_STREAMS]]) : undefined;
    this.preload = this.check?.preload;
    this.preloadIfUnopened = opening?.check.preload;
  }

  decide(context: DecisionContext): Decision<SendResponse> {
    const { caller, request, message, verdict } = this;
    const { state, now } = context;
    const conversationId = state.ref.id;
    const before = context.sentBefore(caller.userId, message.clientId);
    this.isNew = !before;
    if (before) {
      const { messageId, text, editedSeq, recalled } = before.message!;
      const altered = message.forwarded ?? (!editedSeq && !recalled && text !== request.text);
      return { result: { conversationId, seq: before.seq, messageId, sentAt: before.sentAt, altered } };
    }

    requireSendable(context, caller, message);
    if (request.attachmentId) message.attachment = attachmentOf(this.upload, context, caller);
    if (verdict) this.applyVerdict(verdict);
    this.opening?.requireAllowed(state);
    this.check?.take(OPEN_STREAMS);
    const seq = state.head + 1;
    const messageId = context.newMessageId();
    message.messageId = messageId;
    const altered = message.forwarded ?? message.text !== request.text;
    return {
      events: [{ message }],
      writes: message.streaming ? [this.streamRow(context, seq)] : undefined,
      skipSenderEcho: !altered,
      result: { conversationId, seq, messageId, sentAt: now, altered },
    };
  }

  private uploadLoader(id: string): Command<SendResponse>["load"] {
    return async (db) => {
      this.upload = await findUpload(db, id);
      return undefined;
    };
  }

  private applyVerdict(verdict: Verdict): void {
    if (verdict instanceof Error) throw verdict;
    this.deps.limits.content(verdict.text + verdict.held, this.message.data);
    this.message.text = verdict.text;
    this.held = verdict.held;
  }

  private streamRow({ state, now }: DecisionContext, seq: number): ExtraWrite {
    const received = Math.max(0, Buffer.byteLength(this.request.text) - Buffer.byteLength(this.held));
    const due_at = dueAtOf(this.caller.app, now, now);
    return openStreamRow({
      conversation: state.key,
      seq,
      user: this.caller.user,
      received,
      due_at,
      held: null,
      is_complete: 0,
    });
  }
}

/** The fields that the before-send hook gets for a send, besides the sender, the conversation and the text. */
function detailsOf(
  { clientId, type, data, replyToSeq, threadSeq, mentions, mentionAll, streaming, urgent }: Message,
  attachmentId: string,
) {
  return {
    method: "send",
    clientId,
    type,
    ...dataInJson(data),
    attachmentId,
    replyToSeq,
    threadSeq,
    mentions,
    mentionAll,
    streaming,
    urgent,
  };
}

export function sendHandlers(deps: Deps, moderators: Moderators, streams: Streams, admitReply: AdmitReply): Handler[] {
  const { writer, limits } = deps;

  function submit(ref: ConversationRef, caller: Caller, request: SendRequest, message: Message, verdict?: Verdict) {
    const opening = ref.about ? new Opening(deps, caller, ref, moderators.get(caller.app)?.filter) : undefined;
    const sendCommand = new SendCommand(deps, caller, request, message, verdict, opening);
    const submitted = writer.submit(ref, sendCommand);
    const stored = opening ? submitted.finally(opening.check.end) : submitted;
    return message.streaming ? openStream(ref, sendCommand, request, message, stored) : stored;
  }

  async function openStream(
    ref: ConversationRef,
    sendCommand: SendCommand,
    request: SendRequest,
    message: Message,
    stored: Promise<SendResponse>,
  ) {
    const result = await stored.finally(sendCommand.check!.end);
    const { conversationId, seq, sentAt } = result;
    const { caller, isNew, held } = sendCommand;
    const event = { conversationId, seq, senderId: caller.userId, sentAt, message };
    if (isNew) streams.begin(caller.app, ref, event, Buffer.byteLength(request.text), held);
    return result;
  }

  function review(moderator: Moderator, ref: ConversationRef, caller: Caller, request: SendRequest, message: Message) {
    const { text, streaming: isStreaming } = message;
    if (isStreaming && moderator.hook && !caller.viaApiKey && !caller.app.streamsMaySkipHook)
      throw new Refusal(
        "FORBIDDEN",
        "This app checks each message before it is shown, so only its backend may stream.",
      );
    const details = async () => {
      const { attachmentId } = request;
      const upload = attachmentId ? await findOwnUpload(deps.database.writes, attachmentId, caller, ref) : undefined;
      // The send is a retry of a stored one, or else it must not be stored: the hook would not have seen the file.
      if (attachmentId && !upload) throw new Refusal("ATTACHMENT_NOT_FOUND");
      const attachment = upload && { name: upload.name, contentType: upload.content_type, size: upload.size };
      return { ...detailsOf(message, attachmentId), attachment, forwardOf: request.forwardOf };
    };
    return moderator.review({ ref, caller, text, isStreaming, details }, (verdict) =>
      submit(ref, caller, request, message, verdict),
    );
  }

  return [
    command(["chat/send", "admin/send"], sendCost, (request, caller) => {
      const ref = caller.conversationIn(request);
      const message = messageIn(request, caller, limits);
      if (message.threadSeq) admitReply(ref, caller, message.mentions);
      if (message.streaming) requireUsersMay(caller, "stream");
      const moderator = moderators.get(caller.app);
      return moderator ? review(moderator, ref, caller, request, message) : submit(ref, caller, request, message);
    }),
  ];
}
