import { useAction } from "../../../page/controls/action.js";
import { hasReason } from "../../base/api.js";
import { useConsole } from "../../base/context.js";
import { numberOf, titleOf } from "../../base/format.js";
import { SearchForm } from "../../controls/forms.js";
import { Paged } from "../../controls/loaded.js";
import { ConversationLink, Table, Tabs, Tag, Time } from "../../controls/parts.js";
import { ConversationView } from "./conversation.js";

const KINDS = { Groups: "group", Rooms: "room", Lobbies: "lobby" };
const CONVERSATION_ID = /^(private|group|room|lobby):./;
const MESSAGE_ID = /^\d{12,19}$/;

function Directory() {
  const { params, href, go, call, may } = useConsole();
  const { run } = useAction();
  const { kind = "group", q } = params;

  async function find(query: string): Promise<void> {
    if (CONVERSATION_ID.test(query)) return go("conversations", { id: query });
    if (MESSAGE_ID.test(query) && may("findMessage")) {
      try {
        const { conversationId, seq } = await call("findMessage", { messageId: query });
        return go("conversations", { id: conversationId, seq: String(seq) });
      } catch (error) {
        // A conversation's own id may be a long number too.
        if (!hasReason(error, "MESSAGE_NOT_FOUND")) throw error;
      }
    }
    go("conversations", { kind, q: query });
  }

  const tabs = Object.entries(KINDS).map(([title, each]) => ({
    title,
    href: href("conversations", { kind: each, q }),
    isCurrent: each === kind,
  }));
  return (
    <>
      <header class="heading">
        <h1>Conversations</h1>
        <p>For a private chat, open one of its users.</p>
      </header>
      <section class="card" aria-label="Conversations">
        <header>
          <Tabs label="Kind" tabs={tabs} />
          <SearchForm
            label="Name, id or message id"
            action="Find"
            value={q}
            onSearch={(query) => void run(() => find(query))}
          />
        </header>
        <Paged
          method="findConversations"
          params={{ kind, query: q }}
          empty={q ? `No ${kind} matches.` : `There is no ${kind} yet.`}
        >
          {({ items }) => (
            <Table
              rows={items}
              columns={{
                Name: (each) => (
                  <>
                    <ConversationLink conversationId={each.conversationId}>{titleOf(each)}</ConversationLink>{" "}
                    {each.state === "none" && <Tag>closed</Tag>}
                  </>
                ),
                Id: ({ conversationId }) => <bdi class="code">{conversationId}</bdi>,
                Members: ({ memberCount }) => (kind === "lobby" ? "–" : numberOf(memberCount)),
                Events: ({ maxSeq }) => numberOf(maxSeq),
                "Last active": ({ activeAt }) => <Time at={activeAt} />,
              }}
            />
          )}
        </Paged>
      </section>
    </>
  );
}

export function Conversations() {
  const { id } = useConsole().params;
  return id ? <ConversationView conversationId={id} /> : <Directory />;
}
