import { useRef, useState } from "preact/hooks";
import { useAction } from "../../page/controls/action.js";
import { Dialog } from "../../page/dialogs/dialog.js";
import { useConsole, type Question, type Values } from "../base/context.js";
import { Form } from "./forms.js";

interface Props {
  question: Question;
  onClose: () => void;
}

/** It is inside the dialog, so that what fails is shown there. */
function QuestionForm({ question, onClose }: Props) {
  const { changed } = useConsole();
  const { run, busyProps } = useAction();
  const [typed, setTyped] = useState("");
  // The dialog closes only at the next render, and a second press may come before that.
  const isDone = useRef(false);
  const { mustType } = question;

  async function work(values: Values): Promise<void> {
    if (isDone.current) return;
    await question.work(values);
    isDone.current = true;
    onClose();
    changed(question.done);
  }

  return (
    <Form onSubmit={(values) => void run(() => work(values))}>
      <p>{question.text}</p>
      {question.content}
      {mustType && (
        <label>
          <span>
            Type <bdi class="code">{mustType}</bdi> to confirm
          </span>
          <input value={typed} onInput={(event) => setTyped(event.currentTarget.value)} autocomplete="off" />
        </label>
      )}
      <div class="buttons end">
        <button type="button" class="secondary" autofocus onClick={onClose}>
          Cancel
        </button>
        <button
          class={question.isHarmless ? "primary" : "primary danger"}
          disabled={mustType !== undefined && typed !== mustType}
          {...busyProps}
        >
          {question.action}
        </button>
      </div>
    </Form>
  );
}

export function QuestionDialog(props: Props) {
  return (
    <Dialog title={props.question.title} onClose={props.onClose}>
      <QuestionForm {...props} />
    </Dialog>
  );
}
