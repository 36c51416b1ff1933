import type { UserActivity } from "../../../proto/gen/tidings/v1/deliveries.js";
import { useLocalPages } from "./loaded.js";
import { Card, ConversationLink, Table, Tag, Time } from "./parts.js";

const ROWS_PER_PAGE = 5;

/** A user's recent sign-ins, disconnections and refusals. */
export function Activity({ activity }: { activity: UserActivity }) {
  const [connections, connectionPager] = useLocalPages(activity.connections, ROWS_PER_PAGE);
  const [refusals, refusalPager] = useLocalPages(activity.refusals, ROWS_PER_PAGE);
  return (
    <div class="columns">
      <Card title="Recent connections">
        <Table
          rows={connections}
          empty="No recent sign-in is recorded."
          columns={{
            Device: ({ deviceId, platform }) => <bdi>{deviceId || platform || "Unnamed"}</bdi>,
            "Signed in": ({ connectedAt }) => <Time at={connectedAt} />,
            Ended: ({ reason, text, disconnectedAt }) =>
              reason ? (
                <>
                  <Time at={disconnectedAt} />
                  <small>{text}</small>
                </>
              ) : (
                <Tag tone="good">open</Tag>
              ),
          }}
        />
        {connectionPager}
      </Card>
      <Card title="Recent refusals">
        <Table
          rows={refusals}
          empty="No recent call of theirs was refused."
          columns={{
            Call: ({ method, count }) => (
              <span class="code unbroken">{count > 1 ? `${method} ×${count}` : method}</span>
            ),
            Why: ({ reason, text, conversationId }) => (
              <>
                <Tag tone="bad">{reason}</Tag> {conversationId && <ConversationLink conversationId={conversationId} />}
                <small>{text}</small>
              </>
            ),
            Last: ({ lastAt }) => <Time at={lastAt} />,
          }}
        />
        {refusalPager}
      </Card>
    </div>
  );
}
