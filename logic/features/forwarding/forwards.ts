import { KeyedMutex } from "../../../common/async/keyed-mutex.js";
import { Refusal } from "../../../common/errors.js";
import { checkId, parseConversationRef, type ConversationRef } from "../../../common/ids.js";
import { CreateUploadRequest, type Upload } from "../../../proto/gen/tidings/v1/attachments.js";
import type { Attachment, Message } from "../../../proto/gen/tidings/v1/event.js";
import type { SendRequest, SendResponse } from "../../../proto/gen/tidings/v1/messages.js";
import { CallOrder } from "../../api/call-order.js";
import { OWN_QUERIES } from "../../api/costs.js";
import type { BudgetedHandler, Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { requireAccess } from "../../core/model/permissions.js";
import { discardUnsent } from "../attachments/upload-rows.js";
import type { Deps } from "./deps.js";

/** The request to send in a forward's place, or why there is none. */
type Prepared = SendRequest | Error;

function requireNoContent({ text, type, data, attachmentId, streaming }: SendRequest): void {
  if (!text && !type && !data && !attachmentId && !streaming) return;
  throw new Refusal(
    "INVALID_FIELD",
    "A forward takes its content from forwardOf. Leave out text, type, data, attachmentId and streaming.",
  );
}

export class Forwards {
  private readonly order = new CallOrder();
  /** Each user has one file copied at a time, so that users take turns. */
  private readonly users = new KeyedMutex();

  constructor(private readonly deps: Deps) {}

  /** Every write comes this way, so that none overtakes a forward that its caller sent before it. */
  readonly wrapHandler = (handler: Handler): Handler => {
    if (handler.budget !== "write") return handler;
    const isSend = handler.methods.includes("chat/send");
    const handle: BudgetedHandler["handle"] = (request, caller) => {
      if (isSend && (request as SendRequest).forwardOf) return this.forward(handler, request as SendRequest, caller);
      if (this.order.isIdle) return handler.handle(request, caller);
      return this.order.pass(caller, request, () => handler.handle(request, caller));
    };
    return { ...handler, handle };
  };

  private forward(send: BudgetedHandler, request: SendRequest, caller: Caller): Promise<object> {
    const ref = caller.conversationIn(request);
    checkId("clientId", request.clientId);
    requireNoContent(request);
    const preparing = this.prepare(ref, request, caller).catch((error: unknown) => error as Error);
    return this.order.after(caller, request, preparing, (prepared: Prepared) =>
      prepared instanceof Error
        ? this.refuseUnlessRetry(ref, request, caller, prepared)
        : this.send(send, prepared, caller),
    );
  }

  private async prepare(ref: ConversationRef, request: SendRequest, caller: Caller): Promise<SendRequest> {
    const { text, type, data, attachment } = await this.readOriginal(request.forwardOf!, caller);
    // The request is small, but it is charged and committed as the message that it stands for.
    caller.requestBytes += Buffer.byteLength(text) + (data?.length ?? 0);
    caller.extraCost += OWN_QUERIES;
    const copy = () => this.copyFile(ref, request, caller, attachment!);
    const attachmentId = attachment ? await this.users.run(caller.user, undefined, copy) : "";
    return { ...request, text, data, attachmentId, type: type === "notice" && !caller.viaApiKey ? "text" : type };
  }

  private async readOriginal(
    { conversationId, seq }: NonNullable<SendRequest["forwardOf"]>,
    caller: Caller,
  ): Promise<Message> {
    const { reader, history } = this.deps;
    const view = await reader.open(parseConversationRef(caller.app.name, conversationId), caller);
    const [{ message } = {}] = await history.messages(view, [seq]);
    if (!message || message.recalled) throw new Refusal("MESSAGE_NOT_FOUND");
    if (message.streaming) throw new Refusal("FORBIDDEN", "This message is still a stream. Forward it once it ends.");
    // A former member can read the message, but not download its file.
    if (message.attachment) requireAccess(view.state, caller);
    return message;
  }

  /** Makes an upload as the caller would, so that it passes the same permissions, quotas and moderation. */
  private async copyFile(ref: ConversationRef, { clientId }: SendRequest, caller: Caller, file: Attachment) {
    if (await this.isStored(ref, caller, clientId)) throw new Refusal("UNAVAILABLE");
    const { name, contentType, size } = file;
    const request = CreateUploadRequest.create({ conversationId: ref.id, name, contentType, size });
    const { attachmentId } = (await (this.deps.createUpload as BudgetedHandler).handle(request, caller)) as Upload;
    await this.deps.copyFile(file, attachmentId, caller);
    return attachmentId;
  }

  /** A retry needs no second copy, which on S3 might again take longer than its caller waits. */
  private async isStored({ qualified }: ConversationRef, { userId }: Caller, clientId: string): Promise<boolean> {
    const stored = this.deps.database.reads
      .selectFrom("conversations")
      .innerJoin("events", "events.conversation", "conversations.conversation")
      .select("seq")
      .where("id", "=", qualified)
      .where("sender", "=", userId)
      .where("client_id", "=", clientId);
    return (await stored.executeTakeFirst()) !== undefined;
  }

  private async send(handler: BudgetedHandler, request: SendRequest, caller: Caller): Promise<object> {
    const { database, log } = this.deps;
    try {
      return await handler.handle(request, caller);
    } finally {
      // The copy of a send that was refused, or was a retry, would use the caller's quota until it expired.
      if (request.attachmentId)
        await discardUnsent(database.writes, request.attachmentId).catch((error: unknown) =>
          log.warn({ err: error }, "could not discard a forward's file"),
        );
    }
  }

  /** A retry gets its first answer, even if the original has been recalled since. */
  private refuseUnlessRetry(ref: ConversationRef, { clientId }: SendRequest, caller: Caller, error: Error) {
    return this.deps.writer.submit<SendResponse>(ref, {
      caller,
      clientId,
      decide(context) {
        const before = context.sentBefore(caller.userId, clientId);
        if (!before) throw error;
        const { seq, sentAt, message } = before;
        return { result: { conversationId: ref.id, seq, sentAt, messageId: message!.messageId, altered: true } };
      },
    });
  }
}
