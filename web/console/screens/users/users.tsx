import type { ComponentChildren } from "preact";
import { useConsole } from "../../base/context.js";
import { quoted, untilOf } from "../../base/format.js";
import { SearchForm } from "../../controls/forms.js";
import { Paged } from "../../controls/loaded.js";
import { Table, Tabs, Time, UserLink } from "../../controls/parts.js";
import { User } from "./user.js";

const LISTS = { All: undefined, Online: "online", Silenced: "silenced", Banned: "banned" };

const linkTo = ({ userId }: { userId: string }) => <UserLink userId={userId} />;

function Found({ query = "" }: { query?: string }) {
  const { href } = useConsole();
  const nobody: ComponentChildren = query ? (
    <>
      No id begins with that, and no name has it.{" "}
      <a href={href("users", { user: query })}>Open {quoted(query)} anyway</a>
    </>
  ) : (
    "No user has signed in or written yet."
  );
  return (
    <Paged method="findUsers" params={{ query }} empty={nobody}>
      {({ items }) => (
        <Table
          rows={items}
          columns={{
            User: linkTo,
            Name: ({ name }) => (name ? <bdi>{name}</bdi> : <span class="faint">No name</span>),
          }}
        />
      )}
    </Paged>
  );
}

const Online = () => (
  <Paged method="listOnline" empty="Nobody is online.">
    {({ items }) => (
      <Table
        rows={items}
        columns={{
          User: linkTo,
          Platforms: ({ platforms }) => <bdi>{platforms.join(", ")}</bdi>,
          Since: ({ lastSeenAt }) => <Time at={lastSeenAt} />,
        }}
      />
    )}
  </Paged>
);

const Sanctioned = ({ state }: { state: string }) => (
  <Paged method="listSanctioned" params={{ state }} empty={`Nobody is ${state}.`}>
    {({ items }) => (
      <Table
        rows={items}
        columns={{
          User: linkTo,
          Lasts: (user) => untilOf(state === "banned" ? user.bannedUntil : user.silencedUntil),
          Reason: (user) => <bdi>{state === "banned" ? user.banReason : user.silenceReason}</bdi>,
        }}
      />
    )}
  </Paged>
);

export function Users() {
  const { params, href, go } = useConsole();
  const { user, list, q } = params;
  if (user) return <User userId={user} />;
  const tabs = Object.entries(LISTS).map(([title, each]) => ({
    title,
    href: href("users", { list: each }),
    isCurrent: each === list,
  }));
  return (
    <>
      <h1>Users</h1>
      <section class="card" aria-label="Users">
        <header>
          <Tabs label="Which users" tabs={tabs} />
          <SearchForm label="Id or name" action="Find" value={q} onSearch={(query) => go("users", { q: query })} />
        </header>
        {!list && <Found query={q} />}
        {list && (list === "online" ? <Online /> : <Sanctioned state={list} />)}
      </section>
    </>
  );
}
