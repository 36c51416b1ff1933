import type { Conversation } from "@tidings/client";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { nameOf, sizeOf, summaryOf } from "../format.js";
import { Icon, IconButton } from "../icons.js";
import { useMentionable, useMentionPicker } from "./mention-picker.js";
import type { Writing } from "./writing.js";

/** Safari ends an IME composition before the Enter that confirms it. Only this key code marks that Enter. */
const COMPOSING_KEY_CODE = 229;

function IntentBar({ writing: { intent, target, cancel } }: { writing: Writing }) {
  if (!intent) return null;
  const replying = target ? `Replying to ${nameOf(target.senderId)}` : "Replying";
  return (
    <div class="intent">
      <Icon name={intent.action} />
      <div class="two-lines">
        <bdi class="title">{intent.action === "edit" ? "Editing" : replying}</bdi>
        <bdi class="preview">{target ? summaryOf(target) : "An earlier message"}</bdi>
      </div>
      <IconButton name="close" label="Cancel" onClick={cancel} />
    </div>
  );
}

function AttachedFiles({ writing: { files, setFiles, intent } }: { writing: Writing }) {
  if (files.length === 0) return null;
  return (
    <ul class="files" aria-label="Files to send">
      {files.map((file, index) => (
        <li key={file}>
          <Icon name="file" />
          <span class="two-lines">
            <bdi class="title">{file.name}</bdi>
            <span class="preview">{intent?.action === "edit" ? "For your next message" : sizeOf(file.size)}</span>
          </span>
          <IconButton name="close" label={`Remove ${file.name}`} onClick={() => setFiles(files.toSpliced(index, 1))} />
        </li>
      ))}
    </ul>
  );
}

export function Composer(props: { conversation: Conversation; writing: Writing; label?: string; onSent: () => void }) {
  const { conversation, writing, label } = props;
  const { text, intent, problem } = writing;
  const input = useRef<HTMLTextAreaElement>(null);
  const fileInput = useRef<HTMLInputElement>(null);
  const [caret, setCaret] = useState(0);
  const isEditing = intent?.action === "edit";

  const { userIds, mentionsIn } = useMentionable(conversation, text);
  const picker = useMentionPicker(userIds, text.slice(0, caret), (beforeCaret) => {
    input.current!.setRangeText(beforeCaret, 0, caret, "end");
    readInput();
  });

  useLayoutEffect(() => {
    // On a touch screen the focus brings up the keyboard, which would cover a conversation that was just opened.
    if (intent || matchMedia("(hover: hover)").matches) input.current?.focus();
  }, [intent?.action, intent?.seq]);

  const readCaret = () => setCaret(input.current!.selectionStart);

  function readInput(): void {
    writing.type(input.current!.value);
    readCaret();
  }

  function attach(files: FileList | null | undefined): void {
    if (files?.length) writing.setFiles([...writing.files, ...files]);
  }

  function submit(): void {
    if (isEditing) writing.saveEdit(mentionsIn);
    else if (writing.send(mentionsIn)) props.onSent();
    input.current?.focus();
  }

  /** Returns whether the key did something other than type. */
  function handleKey({ key, shiftKey }: KeyboardEvent): boolean {
    const lastOwn = () => writing.messages.findLast(({ mine, seq, recalled }) => mine && seq && !recalled);
    const toEdit = key === "ArrowUp" && !text && !intent && lastOwn();
    if (toEdit) writing.startEdit(toEdit);
    else if (key === "Escape") writing.cancel();
    else if (key === "Enter" && !shiftKey) submit();
    else return false;
    return true;
  }

  function onKeyDown(event: KeyboardEvent): void {
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- see COMPOSING_KEY_CODE
    if (event.isComposing || event.keyCode === COMPOSING_KEY_CODE) return;
    if (picker.handleKey(event) || handleKey(event)) event.preventDefault();
  }

  return (
    <div class="composer">
      {picker.list}
      {problem && (
        <p class="problem boxed" role="alert">
          {problem}
        </p>
      )}
      <IntentBar writing={writing} />
      <AttachedFiles writing={writing} />
      <div class="entry">
        <textarea
          ref={input}
          rows={1}
          dir="auto"
          aria-label={label ?? "Message"}
          aria-autocomplete="list"
          {...picker.inputProps}
          placeholder={label ?? "Write a message"}
          value={text}
          onInput={readInput}
          onKeyDown={onKeyDown}
          onKeyUp={readCaret}
          onClick={readCaret}
          onPaste={(event) => attach(event.clipboardData?.files)}
        />
        <IconButton name="attach" label="Attach a file" onClick={() => fileInput.current?.click()} />
        <IconButton name={isEditing ? "check" : "send"} label={isEditing ? "Save" : "Send"} onClick={submit} />
      </div>
      <input
        ref={fileInput}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          attach(currentTarget.files);
          currentTarget.value = "";
          input.current?.focus();
        }}
      />
    </div>
  );
}
