// The small parts of which every screen is made.
import type { ComponentChildren } from "preact";
import type { Method } from "../base/api.js";
import { useConsole, type Question } from "../base/context.js";
import { timeOf } from "../base/format.js";

interface Parent {
  children: ComponentChildren;
}

export function Card(props: Parent & { title: string; tools?: ComponentChildren; class?: string }) {
  return (
    <section class={`card ${props.class ?? ""}`} aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.tools}
      </header>
      {props.children}
    </section>
  );
}

export type Tone = "good" | "warn" | "bad" | "plain";

export const Tag = ({ tone = "plain", children }: Parent & { tone?: Tone }) => (
  <span class={`tag ${tone}`}>{children}</span>
);

export function Time({ at }: { at: number }) {
  if (!at) return <span class="faint">–</span>;
  const exact = new Date(at).toISOString();
  return (
    <time dateTime={exact} title={exact}>
      {timeOf(at)}
    </time>
  );
}

/** An empty id is the system's. */
export function UserLink({ userId }: { userId: string }) {
  const { href } = useConsole();
  if (!userId) return <span class="system">System</span>;
  return (
    <a href={href("users", { user: userId })}>
      <bdi>{userId}</bdi>
    </a>
  );
}

export function ConversationLink(props: { conversationId: string; seq?: number; children?: ComponentChildren }) {
  const { conversationId, seq, children } = props;
  const { href } = useConsole();
  return (
    <a href={href("conversations", { id: conversationId, seq: seq ? String(seq) : undefined })}>
      <bdi>{children ?? conversationId}</bdi>
      {!children && Boolean(seq) && ` #${seq!}`}
    </a>
  );
}

/** Asks its question when it is pressed. It is not shown to a role that may not call `method`. */
export function AskButton(props: Parent & { method: Method; question: Question }) {
  const { may, ask } = useConsole();
  if (!may(props.method)) return null;
  return (
    <button
      type="button"
      class={props.question.isHarmless ? "secondary" : "secondary danger"}
      onClick={() => ask(props.question)}
    >
      {props.children}
    </button>
  );
}

export function Tabs({ label, tabs }: { label: string; tabs: { title: string; href: string; isCurrent: boolean }[] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(({ title, href, isCurrent }) => (
        <a key={title} href={href} aria-current={isCurrent ? "true" : undefined}>
          {title}
        </a>
      ))}
    </nav>
  );
}

/** Labelled values. One whose value is false is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([label, value]) =>
          value !== false && (
            <div key={label}>
              <dt>{label}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

interface TableProps<Row> {
  rows: readonly Row[];
  /** By heading. The column `Actions` shows none. */
  columns: Record<string, (row: Row) => ComponentChildren>;
  /** Shown in place of a table with no rows. */
  empty?: string;
}

/** Where it has little room, each row becomes a block of labelled values. */
export function Table<Row>({ rows, columns, empty }: TableProps<Row>) {
  if (rows.length === 0) return <p class="empty">{empty}</p>;
  const entries = Object.entries(columns);
  return (
    <table class={entries.length > 3 ? "wide" : ""}>
      <thead>
        <tr>
          {entries.map(([heading]) => (
            <th key={heading} scope="col">
              <span class={heading === "Actions" ? "unseen" : ""}>{heading}</span>
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, i) => (
          <tr key={i}>
            {entries.map(([heading, cellOf]) => (
              <td key={heading} data-label={heading}>
                <div>{cellOf(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
