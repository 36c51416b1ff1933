// Buttons and forms that do their work once, however often they are pressed.
import type { ComponentChildren } from "preact";
import { useContext, useRef, useState } from "preact/hooks";
import { explain, ProblemContext } from "../problems.js";

/** Runs one piece of work at a time, and shows why it failed. */
export function useAction() {
  const showProblem = useContext(ProblemContext);
  const [isBusy, setBusy] = useState(false);
  // State changes only at the next render, and a second press may come before that.
  const isRunning = useRef(false);

  async function run(work: () => unknown): Promise<void> {
    if (isRunning.current) return;
    setBusy((isRunning.current = true));
    showProblem("");
    try {
      await work();
    } catch (error) {
      showProblem(explain(error));
    }
    setBusy((isRunning.current = false));
  }
  // A button that is `disabled` would lose the focus.
  return { run, isBusy, busyProps: { "aria-busy": isBusy, "aria-disabled": isBusy } };
}

export function ActionButton(props: { class?: string; work: () => unknown; children: ComponentChildren }) {
  const { run, busyProps } = useAction();
  return (
    <button type="button" class={props.class ?? "secondary"} {...busyProps} onClick={() => void run(props.work)}>
      {props.children}
    </button>
  );
}

interface Field {
  label: string;
  placeholder: string;
  isOptional?: boolean;
}

/** A few text fields and a button. It is emptied when `onSubmit` succeeds. */
export function Form(props: { fields: Field[]; action: string; onSubmit: (...values: string[]) => unknown }) {
  const { run, isBusy, busyProps } = useAction();

  async function submit(form: HTMLFormElement): Promise<void> {
    await props.onSubmit(...Array.from(form.querySelectorAll("input"), ({ value }) => value.trim()));
    form.reset();
  }

  return (
    <form
      class={props.fields.length === 1 ? "one-field" : ""}
      onSubmit={(event) => {
        event.preventDefault();
        void run(() => submit(event.currentTarget));
      }}
    >
      {props.fields.map(({ label, placeholder, isOptional }) => (
        <label key={label}>
          {label}
          <input
            placeholder={placeholder}
            readOnly={isBusy}
            required={!isOptional}
            pattern=".*\S.*"
            autocomplete="off"
          />
        </label>
      ))}
      <button class="primary" {...busyProps}>
        {props.action}
      </button>
    </form>
  );
}

/** After the first click of a double click, another button may be under the pointer: the next row's, or a dialog's. */
export function ignoreSecondClicks(): void {
  function onClick(event: MouseEvent): void {
    if (event.detail < 2 || !(event.target as Element).closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  }
  document.addEventListener("click", onClick, { capture: true });
}
