import { useState } from "preact/hooks";
import type { TryWordFilterResponse, WordList } from "../../../../proto/gen/tidings/v1/console.js";
import { useAction } from "../../../page/controls/action.js";
import { useConsole, type Question } from "../../base/context.js";
import { countOf } from "../../base/format.js";
import { useQuery } from "../../base/use-query.js";
import { Form } from "../../controls/forms.js";
import { Loaded } from "../../controls/loaded.js";
import { Card, Tag } from "../../controls/parts.js";

type List = Omit<WordList, "source">;

const SOURCES: Partial<Record<string, string>> = {
  api: "This list is in force on every node.",
  file: "This list comes from the app’s file. Once you save, your list holds in its place.",
  none: "This app has no word list yet.",
};

const linesOf = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);
const textOf = ({ words, allowed, action }: List) => JSON.stringify([words, allowed, action]);

function changeOf(noun: string, before: string[], after: string[]): string {
  const countNotIn = (others: Set<string>, some: string[]) => some.filter((entry) => !others.has(entry)).length;
  return `${noun}: ${countNotIn(new Set(before), after)} added, ${countNotIn(new Set(after), before)} removed.`;
}

function Trial({ draft, isChanged }: { draft: List; isChanged: boolean }) {
  const { call } = useConsole();
  const { run, busyProps } = useAction();
  const [result, setResult] = useState<TryWordFilterResponse>();

  async function tryOn(text: string): Promise<void> {
    // With no words, the server would try the list that is in force.
    if (draft.words.length === 0) return setResult({ matches: [], masked: text });
    setResult(await call("tryWordFilter", isChanged ? { text, words: draft.words, allowed: draft.allowed } : { text }));
  }

  return (
    <Card title="Try it">
      <Form class="padded" onSubmit={({ text = "" }) => void run(() => tryOn(text))}>
        <label>
          A text to try
          <textarea name="text" rows={4} required dir="auto" />
        </label>
        <button class="secondary" {...busyProps}>
          {isChanged ? "Try the unsaved list" : "Try the list"}
        </button>
        <div role="status" class="stack">
          {result?.matches.length === 0 && <Tag tone="good">It passes unchanged</Tag>}
          {result && result.matches.length > 0 && (
            <>
              <Tag tone="bad">{draft.action === "refuse" ? "It would be refused" : "It would be masked"}</Tag>
              <blockquote class="text" dir="auto">
                {result.masked}
              </blockquote>
              <p>
                Found: <bdi>{[...new Set(result.matches)].join(", ")}</bdi>
              </p>
            </>
          )}
        </div>
      </Form>
    </Card>
  );
}

function Editor({ saved }: { saved: WordList }) {
  const { call, ask, may } = useConsole();
  const [words, setWords] = useState(saved.words.join("\n"));
  const [allowed, setAllowed] = useState(saved.allowed.join("\n"));
  const [action, setAction] = useState(saved.action);
  const draft = { words: linesOf(words), allowed: linesOf(allowed), action };
  const isChanged = textOf(draft) !== textOf(saved);
  const mayEdit = may("setWordFilter");

  async function save(list: Partial<List>): Promise<void> {
    if (textOf(await call("getWordFilter")) !== textOf(saved))
      throw new Error("Someone else has changed the list meanwhile. Copy your changes, and load the page again.");
    await call("setWordFilter", list);
  }
  const replace: Question = {
    title: "Replace the word list?",
    text: `${changeOf("Words", saved.words, draft.words)} ${changeOf("Exceptions", saved.allowed, draft.allowed)} It holds for all that is written from now on.`,
    action: "Replace",
    isHarmless: true,
    work: () => save(draft),
    done: "The word list is in force.",
  };
  const remove: Question = {
    title: "Remove the word list?",
    text: "Nothing is filtered afterwards, unless the app has a file of words, which then holds.",
    action: "Remove",
    work: () => save({}),
    done: "The word list was removed.",
  };

  const box = (label: string, entries: string[], value: string, onInput: (text: string) => void) => (
    <label>
      <span>
        {label} <span class="faint">{countOf(entries.length, "line")}</span>
      </span>
      <textarea
        rows={14}
        value={value}
        readOnly={!mayEdit}
        spellcheck={false}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
    </label>
  );

  return (
    <div class="columns main-and-side">
      <Card title="Words and phrases" tools={isChanged && <Tag tone="warn">Not saved</Tag>}>
        <Form class="padded" onSubmit={() => ask(draft.words.length > 0 ? replace : remove)}>
          <p class="faint">{SOURCES[saved.source]} Put one word or phrase on each line.</p>
          <div class="columns lists">
            {box("Forbidden", draft.words, words, setWords)}
            {box("Exceptions", draft.allowed, allowed, setAllowed)}
          </div>
          <div class="inline">
            <label>
              A message with such a word is
              <select value={action} disabled={!mayEdit} onChange={(event) => setAction(event.currentTarget.value)}>
                <option value="mask">Stored with the word masked</option>
                <option value="refuse">Refused</option>
              </select>
            </label>
            {mayEdit && (
              <button class="primary" disabled={!isChanged}>
                Save
              </button>
            )}
          </div>
        </Form>
      </Card>
      {may("tryWordFilter") && <Trial draft={draft} isChanged={isChanged} />}
    </div>
  );
}

export function Words() {
  const query = useQuery("getWordFilter");
  return (
    <>
      <h1>Word list</h1>
      <Loaded query={query}>{(saved) => <Editor key={textOf(saved)} saved={saved} />}</Loaded>
    </>
  );
}
