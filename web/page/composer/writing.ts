// The state of the composer, which a message's own buttons change too.
import { type Conversation, type Message, type Thread, TidingsError } from "@tidings/client";
import { useEffect, useRef, useState } from "preact/hooks";
import { newClientId } from "../client-id.js";
import { explain, useAttempt } from "../problems.js";
import { type Draft, isBlank, readDraft, saveDraft } from "./drafts.js";

/** What the text in the composer is for, when it is not a plain new message. An edit has its own text. */
type Intent = { action: "reply"; seq: number } | { action: "edit"; seq: number; text: string };

export type Writing = ReturnType<typeof useWriting>;

/** Sending the same content again would be refused again. */
export const needsRewording = (error: unknown) =>
  error instanceof TidingsError && ["TOO_LARGE", "CONTENT_REFUSED"].includes(error.reason);

/** Drops blank lines at either end, and keeps the first line's indentation. */
const tidy = (text: string) =>
  text
    .replace(/^\s*\n/, "")
    .trimEnd()
    .toWellFormed();

export function useWriting(conversation: Conversation, replying?: { thread: Thread; alsoToTimeline: boolean }) {
  const { info } = conversation;
  const place = replying?.thread ?? conversation;
  // A thread has a draft of its own.
  const id = replying ? `${replying.thread.seq} ${conversation.id}` : conversation.id;
  const attempt = useAttempt();
  const [draft, setDraft] = useState(() => readDraft(id));
  const [chosen, setIntent] = useState<Intent>();
  const [problem, setProblem] = useState("");

  // The message is looked up at each render, so that the composer never quotes text that was edited or recalled.
  const target = chosen && (conversation.messageAt(chosen.seq) ?? undefined);
  const intent = chosen && chosen.seq >= (info?.minSeq ?? 0) && !target?.recalled ? chosen : undefined;
  const edit = intent?.action === "edit" ? intent : undefined;

  /** Whether a refused text can come back to the composer without disturbing anything. */
  const isFree = useRef(true);
  isFree.current = !intent && isBlank(draft);
  useEffect(() => () => void (isFree.current = false), []);

  function changeDraft(change: Partial<Draft>): void {
    const changed = { ...readDraft(id), ...change };
    saveDraft(id, changed);
    setDraft(changed);
    setProblem("");
  }

  function type(text: string): void {
    if (edit) return setIntent({ ...edit, text });
    changeDraft({ text });
    conversation.setTyping(text !== "");
  }

  /** Moves an unsent message's text back into the composer, before whatever is there. */
  function takeBack(message: Message): void {
    conversation.discard(message);
    changeDraft({ text: [message.text, readDraft(id).text].filter(Boolean).join("\n") });
    if (message.replyToSeq) setIntent((other) => other ?? { action: "reply", seq: message.replyToSeq });
  }

  function sendOne(content: { text?: string; mentions?: string[]; file?: File }): void {
    const clientId = newClientId();
    const message = { ...content, clientId, replyToSeq: intent?.seq, alsoToTimeline: replying?.alsoToTimeline };
    place.send(message).catch((error: unknown) => {
      // Any other failure shows on the message itself.
      const failed = place.messages.find((message) => message.clientId === clientId);
      if (!failed || !isFree.current || !needsRewording(error)) return;
      takeBack(failed);
      if (content.file) changeDraft({ files: [content.file] });
      setProblem(`Not sent. ${explain(error, { hasFile: Boolean(content.file) })}`);
      isFree.current = false;
    });
  }

  /** Sends the draft, with its text under the first file. Returns whether there was anything to send. */
  function send(mentionsIn: (text: string) => string[]): boolean {
    const current = readDraft(id);
    if (isBlank(current)) return false;
    const text = tidy(current.text);
    const [file, ...otherFiles] = current.files;
    sendOne({ text, mentions: mentionsIn(text), file });
    for (const file of otherFiles) sendOne({ file });
    changeDraft({ text: "", files: [] });
    conversation.setTyping(false);
    setIntent(undefined);
    return true;
  }

  function saveEdit(mentionsIn: (text: string) => string[]): void {
    const text = tidy(edit!.text);
    if (!text && !target?.attachment) return setProblem("A message cannot be empty. To remove it, recall it.");
    setIntent(undefined);
    setProblem("");
    if (text === target?.text) return;
    const saving = conversation.edit(edit!.seq, { text, mentions: mentionsIn(text) });
    attempt(
      saving.catch((error: unknown) => {
        setIntent((other) => other ?? edit);
        throw error;
      }),
    );
  }

  return {
    text: edit?.text ?? draft.text,
    files: draft.files,
    /** What the conversation or the thread holds. */
    messages: place.messages,
    intent,
    /** The message that is answered or edited, once it has been fetched. */
    target,
    problem,
    type,
    setFiles: (files: readonly File[]) => changeDraft({ files }),
    startReply: ({ seq }: Message) => setIntent({ action: "reply", seq }),
    startEdit: ({ seq, text }: Message) => setIntent({ action: "edit", seq, text }),
    cancel: () => setIntent(undefined),
    takeBack,
    send,
    saveEdit,
  };
}
