import type { Conversation } from "../../../../proto/gen/tidings/v1/conversations.js";
import { useConsole, type Question } from "../../base/context.js";
import { durationOf, numberOf, quoted, titleOf } from "../../base/format.js";
import { useQuery } from "../../base/use-query.js";
import { SearchForm } from "../../controls/forms.js";
import { finishJob, JobProgress } from "../../controls/jobs.js";
import { Loaded } from "../../controls/loaded.js";
import { AskButton, Card, Facts, Tag, UserLink } from "../../controls/parts.js";
import { SearchResults } from "../../controls/search-results.js";
import { History, SystemComposer } from "./history.js";
import { Members } from "./members.js";

const LOBBY_MS = 2000;
const GEARS: Partial<Record<string, string>> = {
  push: "Push: each event is sent to everyone",
  pull: "Pull: clients are signalled, and fetch pages",
};

interface Props {
  conversation: Conversation;
}

function Heading({ conversation }: Props) {
  const { call, href, go, may } = useConsole();
  const { conversationId, kind, state, settings } = conversation;
  const title = titleOf(conversation);
  const close: Question = {
    title: `Close ${quoted(title)}?`,
    text: `Every membership of ${quoted(conversationId)} ends, and nobody can write in it any more.`,
    action: "Close it",
    work: () => call("closeConversation", { conversationId }),
    done: `${quoted(title)} was closed.`,
  };
  const job = { kind: "delete", subject: conversationId };
  const remove: Question = {
    title: `Delete ${quoted(title)}?`,
    text: "All its messages and files are deleted, for everyone. This cannot be undone.",
    content: <JobProgress {...job} label="Deleting" />,
    action: "Delete",
    mustType: conversationId,
    work: () =>
      finishJob(call, job, () => call("deleteConversation", { conversationId })).then(() => go("conversations")),
    done: `${quoted(title)} was deleted.`,
  };
  return (
    <header class="heading">
      <div>
        <h1>
          <bdi>{title}</bdi>
        </h1>
        <p class="about">
          <bdi class="code">{conversationId}</bdi>
          {state === "none" && <Tag tone="warn">closed</Tag>}
          {settings?.readOnly && <Tag>read-only</Tag>}
          {may("listAudit") && <a href={href("audit", { conversation: conversationId })}>Who read this</a>}
        </p>
      </div>
      <div class="buttons">
        {kind !== "private" && state !== "none" && (
          <AskButton method="closeConversation" question={close}>
            Close
          </AskButton>
        )}
        <AskButton method="deleteConversation" question={remove}>
          Delete
        </AskButton>
      </div>
    </header>
  );
}

function Messages({ conversation: { conversationId, state } }: Props) {
  const { params, go, may } = useConsole();
  if (!may("pull")) {
    return (
      <Card title="Messages">
        <p class="empty">Only moderators and admins can read messages.</p>
      </Card>
    );
  }
  const { q, seq } = params;
  const search = (
    <SearchForm
      label="Search these messages"
      value={q}
      onSearch={(query) => go("conversations", { id: conversationId, q: query })}
    />
  );
  return (
    <Card title="Messages" tools={search}>
      {q ? (
        <SearchResults params={{ conversationId, query: q }} />
      ) : (
        <History key={seq} conversationId={conversationId} markedSeq={Number(seq) || 0}>
          {(onSent) => state !== "none" && <SystemComposer conversationId={conversationId} onSent={onSent} />}
        </History>
      )}
    </Card>
  );
}

function Lobby({ conversation: { conversationId } }: Props) {
  const lobby = useQuery("getLobby", { conversationId }, LOBBY_MS);
  return (
    <Card title="Lobby">
      <Loaded query={lobby}>
        {({ online, rate, gear }) => (
          <Facts
            facts={{ Connections: numberOf(online), "Events a second": numberOf(rate), Gear: GEARS[gear] ?? gear }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Details({ conversation: { kind, ownerId, memberCount, maxSeq, minSeq, settings } }: Props) {
  return (
    <Card title="Details">
      <Facts
        facts={{
          Kind: kind,
          Owner: Boolean(ownerId) && <UserLink userId={ownerId} />,
          Members: memberCount > 0 && numberOf(memberCount),
          Joining: kind !== "private" && (settings?.joinPolicy ?? false),
          "Slow mode": Boolean(settings?.slowModeMs) && durationOf(settings!.slowModeMs!),
          "Events kept": numberOf(Math.max(0, maxSeq - Math.max(1, minSeq) + 1)),
        }}
      />
    </Card>
  );
}

export function ConversationView({ conversationId }: { conversationId: string }) {
  const query = useQuery("getConversation", { conversationId });
  return (
    <>
      <a class="back" href={useConsole().href("conversations")}>
        All conversations
      </a>
      <Loaded query={query}>
        {(conversation) => (
          <>
            <Heading conversation={conversation} />
            <div class="columns main-and-side">
              <Messages conversation={conversation} />
              <div class="stack">
                {conversation.kind === "lobby" && conversation.state !== "none" && (
                  <Lobby conversation={conversation} />
                )}
                <Details conversation={conversation} />
                <Members conversation={conversation} />
              </div>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
