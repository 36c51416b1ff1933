import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Avatar } from "../avatar.js";
import { IconButton } from "../icons.js";

export interface DialogProps {
  onClose: () => void;
}

/** The browser's own modal dialog, which keeps the focus inside and closes on Escape. */
export function Dialog({ title, onClose, children }: DialogProps & { title: string; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector("input")?.focus();
  }, []);
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={title}>
      <header>
        <h2>{title}</h2>
        <IconButton name="close" label="Close" onClick={() => dialog.current?.close()} />
      </header>
      {children}
    </dialog>
  );
}

export interface Field {
  label: string;
  placeholder: string;
}

/** A few text fields and a button. It shows why `onSubmit` failed, and is emptied when it succeeds. */
export function Form(props: { fields: Field[]; action: string; onSubmit: (...values: string[]) => unknown }) {
  const [problem, setProblem] = useState("");

  async function submit(form: HTMLFormElement): Promise<void> {
    try {
      await props.onSubmit(...Array.from(form.querySelectorAll("input"), ({ value }) => value.trim()));
      form.reset();
      setProblem("");
    } catch (error) {
      setProblem((error as Error).message);
    }
  }

  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        void submit(event.currentTarget);
      }}
    >
      {props.fields.map(({ label, placeholder }) => (
        <label key={label}>
          {label}
          <input placeholder={placeholder} required pattern=".*\S.*" />
        </label>
      ))}
      <button class="primary">{props.action}</button>
      {problem && (
        <p class="problem" role="alert">
          {problem}
        </p>
      )}
    </form>
  );
}

export function Person({ userId, note, children }: { userId: string; note: string; children?: ComponentChildren }) {
  return (
    <li class="person">
      <Avatar userId={userId} />
      <div class="two-lines">
        <bdi class="title">{userId}</bdi>
        <span class="preview">{note}</span>
      </div>
      {children}
    </li>
  );
}

export const namesIn = (text: string) =>
  text
    .split(/[,，、]/)
    .map((name) => name.trim())
    .filter(Boolean);
