// The loading, failed and empty states, and paging.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import type { Method, Params, Result } from "../base/api.js";
import { useConsole } from "../base/context.js";
import { useLoad, type Query } from "../base/use-query.js";

const PAGE_ROWS = 25;
/** A search may give an empty page that is not the last. This many are passed over without asking. */
const MAX_EMPTY_PAGES = 10;

export function Loaded<Data>({ query, children }: { query: Query<Data>; children: (data: Data) => ComponentChildren }) {
  const { data, error, retry } = query;
  return (
    <>
      {error && (
        <div class="failed" role="alert">
          <span>
            <strong>{data === undefined ? "This could not be loaded." : "This may be out of date."}</strong>{" "}
            {error.message}
          </span>
          <button type="button" class="secondary" onClick={retry}>
            Try again
          </button>
        </div>
      )}
      {data !== undefined && children(data)}
      {data === undefined && !error && (
        <p class="empty loading" role="status">
          Loading…
        </p>
      )}
    </>
  );
}

export function Pager(props: {
  back: [string, (() => void) | false];
  on: [string, (() => void) | false];
  place: string;
}) {
  if (!props.back[1] && !props.on[1]) return null;
  const button = ([label, onClick]: typeof props.back) => (
    <button type="button" class="secondary" disabled={!onClick} onClick={() => onClick && onClick()}>
      {label}
    </button>
  );
  return (
    <div class="pager">
      {button(props.back)}
      <span class="faint">{props.place}</span>
      {button(props.on)}
    </div>
  );
}

interface Page {
  items: unknown[];
  nextCursor: string;
}
type PagedMethod = { [M in Method]: Result<M> extends Page ? M : never }[Method];

interface PagedProps<M extends PagedMethod> {
  method: M;
  params?: Params<M>;
  rows?: number;
  everyMs?: number;
  empty: ComponentChildren;
  children: (page: Result<M>) => ComponentChildren;
}

function Pages<M extends PagedMethod>({ method, params, rows = PAGE_ROWS, everyMs, empty, children }: PagedProps<M>) {
  const { call } = useConsole();
  const [cursors, setCursors] = useState([""]);

  async function load(): Promise<Result<M> & Page> {
    let cursor = cursors.at(-1)!;
    for (let asked = 1; ; asked++) {
      const page = (await call(method, { ...params, cursor, limit: rows } as Params<M>)) as Result<M> & Page;
      if (page.items.length > 0 || !page.nextCursor || asked === MAX_EMPTY_PAGES) return page;
      cursor = page.nextCursor;
    }
  }
  const query = useLoad(cursors.at(-1)!, load, everyMs);
  const next = query.data?.nextCursor;
  const isFirst = cursors.length === 1;
  const nothing = next ? "Nothing so far. There is more to look through." : isFirst ? empty : "There is nothing more.";

  return (
    <>
      <Loaded query={query}>
        {(page) => (page.items.length > 0 ? children(page) : <p class="empty">{nothing}</p>)}
      </Loaded>
      <Pager
        back={["Previous", !isFirst && (() => setCursors(cursors.slice(0, -1)))]}
        on={["Next", next ? () => setCursors([...cursors, next]) : false]}
        place={`Page ${cursors.length}`}
      />
    </>
  );
}

/** Shows one page of a method's list at a time, from the first whenever the params change. */
export function Paged<M extends PagedMethod>(props: PagedProps<M>) {
  return <Pages key={JSON.stringify([props.method, props.params])} {...props} />;
}

/** Pages a list that came whole. Returns the rows to show, and the pager to put after them. */
export function useLocalPages<Row>(all: readonly Row[], size: number) {
  const [wanted, setIndex] = useState(0);
  const last = Math.max(0, Math.ceil(all.length / size) - 1);
  const index = Math.min(wanted, last);
  const pager = (
    <Pager
      back={["Previous", index > 0 && (() => setIndex(index - 1))]}
      on={["Next", index < last && (() => setIndex(index + 1))]}
      place={`Page ${index + 1} of ${last + 1}`}
    />
  );
  return [all.slice(index * size, (index + 1) * size), pager] as const;
}
