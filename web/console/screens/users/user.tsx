import type { Standing } from "../../../../proto/gen/tidings/v1/people.js";
import { useConsole } from "../../base/context.js";
import { titleOf, untilOf } from "../../base/format.js";
import { useQuery } from "../../base/use-query.js";
import { Activity } from "../../controls/activity.js";
import { SearchForm } from "../../controls/forms.js";
import { Loaded, Paged } from "../../controls/loaded.js";
import { Card, ConversationLink, Table, Tag, Time } from "../../controls/parts.js";
import { SearchResults } from "../../controls/search-results.js";
import { ErasureProgress, SignOutButton, UserActions } from "./actions.js";

const LIVE_MS = 5000;
const CONVERSATIONS_PER_PAGE = 10;

interface Props {
  userId: string;
}

function Presence({ userId }: Props) {
  const presence = useQuery("getPresence", { userIds: [userId] }, LIVE_MS).data?.items[0];
  if (!presence) return null;
  if (presence.online) return <Tag tone="good">Online</Tag>;
  return (
    <Tag>{presence.lastSeenAt ? ["Last seen ", <Time key="" at={presence.lastSeenAt} />] : "Never connected"}</Tag>
  );
}

function Sanction({ name, until, reason }: { name: string; until: number; reason: string }) {
  if (!until) return null;
  return (
    <p class="sanction">
      <strong>
        {name} {untilOf(until)}.
      </strong>{" "}
      <bdi>{reason}</bdi>
    </p>
  );
}

function Heading({ standing }: { standing: Standing }) {
  const { userId, profile } = standing;
  const { href, may } = useConsole();
  return (
    <>
      <header class="heading">
        <div>
          <h1>
            <bdi>{(profile?.name ?? "") || userId}</bdi>
          </h1>
          <p class="about">
            <bdi class="code">{userId}</bdi>
            <Presence userId={userId} />
            <a href={href("deliveries", { user: userId })}>Deliveries</a>
            {may("listAudit") && <a href={href("audit", { user: userId })}>Audit</a>}
          </p>
        </div>
        <UserActions standing={standing} />
      </header>
      <Sanction name="Banned" until={standing.bannedUntil} reason={standing.banReason} />
      <Sanction name="Silenced" until={standing.silencedUntil} reason={standing.silenceReason} />
      <ErasureProgress userId={userId} />
    </>
  );
}

function Sessions({ userId }: Props) {
  const sessions = useQuery("listSessions", { userId }, LIVE_MS);
  return (
    <Card title="Sessions">
      <Loaded query={sessions}>
        {({ items }) => (
          <Table
            rows={items}
            empty="They are not connected."
            columns={{
              Device: ({ deviceId, platform }) => (
                <>
                  <bdi>{deviceId || "Unnamed"}</bdi> {platform && <Tag>{platform}</Tag>}
                </>
              ),
              Connected: ({ connectedAt }) => <Time at={connectedAt} />,
              Actions: ({ deviceId }) => deviceId && <SignOutButton userId={userId} deviceId={deviceId} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Devices({ userId }: Props) {
  const devices = useQuery("listDevices", { userId });
  return (
    <Card title="Devices for notifications">
      <Loaded query={devices}>
        {({ items }) => (
          <Table
            rows={items}
            empty="They have registered no device."
            columns={{
              Device: ({ deviceId, provider, environment }) => (
                <>
                  <bdi>{deviceId}</bdi> <Tag>{`${provider} ${environment}`}</Tag>
                </>
              ),
              Registered: ({ registeredAt }) => <Time at={registeredAt} />,
              Actions: ({ deviceId }) => <SignOutButton userId={userId} deviceId={deviceId} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function TheirConversations({ userId }: Props) {
  const { params, go, may } = useConsole();
  const search = may("search") && (
    <SearchForm label="Search what they sent" value={params.q} onSearch={(q) => go("users", { user: userId, q })} />
  );
  return (
    <Card title="Conversations" tools={search}>
      {params.q ? (
        <SearchResults params={{ senderId: userId, query: params.q }} />
      ) : (
        <Paged
          method="listUserConversations"
          params={{ userId }}
          rows={CONVERSATIONS_PER_PAGE}
          empty="They are in no conversation."
        >
          {({ items }) => (
            <Table
              rows={items}
              columns={{
                Conversation: (each) => (
                  <>
                    <ConversationLink conversationId={each.conversationId}>{titleOf(each)}</ConversationLink>{" "}
                    {each.role !== "member" && <Tag>{each.role}</Tag>} {each.muted && <Tag>muted</Tag>}{" "}
                    {each.hidden && <Tag>hidden</Tag>}{" "}
                    {each.silencedUntil > Date.now() && <Tag tone="bad">silenced</Tag>}
                  </>
                ),
                Kind: ({ kind }) => kind,
                Unread: ({ unread }) => String(unread),
                "Last active": ({ activeAt }) => <Time at={activeAt} />,
              }}
            />
          )}
        </Paged>
      )}
    </Card>
  );
}

export function User({ userId }: Props) {
  const standing = useQuery("getUser", { userId });
  const activity = useQuery("getUserActivity", { userId }, LIVE_MS);
  return (
    <>
      <a class="back" href={useConsole().href("users")}>
        All users
      </a>
      <Loaded query={standing}>{(data) => <Heading standing={data} />}</Loaded>
      <div class="columns">
        <Sessions userId={userId} />
        <Devices userId={userId} />
      </div>
      <TheirConversations userId={userId} />
      <Loaded query={activity}>{(data) => <Activity activity={data} />}</Loaded>
    </>
  );
}
