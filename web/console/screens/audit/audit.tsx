import type { AuditEntry, OperatorSession } from "../../../../proto/gen/tidings/v1/operators.js";
import type { Method } from "../../base/api.js";
import { useConsole, type Question } from "../../base/context.js";
import { durationOf, quoted } from "../../base/format.js";
import { Choice, Field, Form } from "../../controls/forms.js";
import { Paged } from "../../controls/loaded.js";
import { AskButton, Card, ConversationLink, Table, Tag, Time, UserLink } from "../../controls/parts.js";

const KINDS = { Everything: "", Changes: "change", Reads: "read", "Sign-ins": "signIn" };
const SESSIONS_PER_PAGE = 10;

/** A method that is not here, or that was refused, is shown by its name. */
const DEEDS: Partial<Record<Method, string>> = {
  pull: "Read messages",
  getMessages: "Read messages",
  findMessage: "Looked up a message",
  search: "Searched messages",
  getDownloadUrl: "Got a file’s link",
  listReports: "Saw reported content",
  exportUser: "Exported a user",
  send: "Sent as the system",
  recall: "Recalled a message",
  removeMembers: "Removed a member",
  silence: "Silenced a member",
  ban: "Banned a member",
  unban: "Lifted a member’s ban",
  closeConversation: "Closed a conversation",
  deleteConversation: "Deleted a conversation",
  signOut: "Signed a user out",
  silenceUser: "Silenced a user",
  banUser: "Banned a user",
  eraseUser: "Erased a user",
  setWordFilter: "Set the word list",
  resolveReport: "Resolved a report",
  actOnReport: "Resolved a report",
  testNotification: "Sent a test notification",
  retryDeadLetters: "Retried dead letters",
  dropDeadLetters: "Dropped dead letters",
  signOutOperator: "Signed an operator out",
};
const LIFTINGS: Partial<Record<Method, string>> = {
  silence: "Lifted a member’s silence",
  silenceUser: "Lifted a user’s silence",
  banUser: "Lifted a user’s ban",
};

function detailOf([name, value]: [string, string]): string[] {
  if (name === "durationMs") return [`for ${durationOf(Number(value))}`];
  if (["seq", "remove", "reportId"].includes(name)) return [];
  return [value === "true" ? name : `${name}: ${value}`];
}

function Deed({ entry: { kind, method, outcome, details, reason } }: { entry: AuditEntry }) {
  const known = (details.remove ? LIFTINGS : DEEDS)[method as Method];
  const deed = kind === "signIn" ? "Signed in" : (outcome === "OK" && known) || `Called ${method}`;
  return (
    <>
      {deed} {outcome !== "OK" && <Tag tone={outcome ? "bad" : "warn"}>{outcome || "outcome unknown"}</Tag>}
      <small>
        <bdi>{[...Object.entries(details).flatMap(detailOf), ...(reason ? [quoted(reason)] : [])].join(", ")}</bdi>
      </small>
    </>
  );
}

function Trail() {
  const { params, go } = useConsole();
  const { kind, operator, user, conversation } = params;
  const filter = { kind, operator, userId: user, conversationId: conversation };
  const isFiltered = Object.values(filter).some(Boolean);
  return (
    <Card title="Trail">
      <Form class="inline padded" onSubmit={(values) => go("audit", values)}>
        <Choice label="Kind" name="kind" value={kind} options={KINDS} />
        <Field label="Operator" name="operator" value={operator} />
        <Field label="User id" name="user" value={user} />
        <Field label="Conversation id" name="conversation" value={conversation} />
        <button class="secondary">Filter</button>
      </Form>
      <Paged method="listAudit" params={filter} empty={isFiltered ? "No entry matches." : "Nothing is recorded yet."}>
        {({ items }) => (
          <Table
            rows={items}
            columns={{
              When: ({ at }) => <Time at={at} />,
              Who: (entry) => (
                <>
                  <bdi>{entry.operator}</bdi> <Tag>{entry.role}</Tag>
                </>
              ),
              What: (entry) => <Deed entry={entry} />,
              User: ({ userId }) => userId && <UserLink userId={userId} />,
              Conversation: ({ conversationId, details }) =>
                conversationId && <ConversationLink conversationId={conversationId} seq={Number(details.seq ?? 0)} />,
            }}
          />
        )}
      </Paged>
    </Card>
  );
}

function SignOutButton({ session: { name, allApps } }: { session: OperatorSession }) {
  const { call, allApps: isOfAllApps } = useConsole();
  if (allApps && !isOfAllApps) return null;
  const question: Question = {
    title: `Sign the operator ${quoted(name)} out?`,
    text: "Their sessions and unused links end at once. They need a new link to come back.",
    action: "Sign out",
    work: () => call("signOutOperator", { name }),
    done: `${quoted(name)} was signed out.`,
  };
  return (
    <AskButton method="signOutOperator" question={question}>
      Sign out
    </AskButton>
  );
}

const Operators = () => (
  <Card title="Operators who have access now">
    <Paged method="listOperatorSessions" rows={SESSIONS_PER_PAGE} empty="Nobody is signed in.">
      {({ items }) => (
        <Table
          rows={items}
          columns={{
            Operator: ({ name, state }) => (
              <>
                <bdi>{name}</bdi> {state === "link" && <Tag tone="warn">unused link</Tag>}
              </>
            ),
            Role: ({ role, allApps }) => (allApps ? `${role}, all apps` : role),
            Since: ({ startedAt }) => <Time at={startedAt} />,
            Until: ({ expiresAt }) => <Time at={expiresAt} />,
            Actions: (session) => <SignOutButton session={session} />,
          }}
        />
      )}
    </Paged>
  </Card>
);

export const Audit = () => (
  <>
    <header class="heading">
      <h1>Audit</h1>
      <p>What operators did in this app, and what they read.</p>
    </header>
    <Trail />
    <Operators />
  </>
);
