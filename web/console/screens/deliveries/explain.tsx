import type { ExplanationStep, NotificationAttempt } from "../../../../proto/gen/tidings/v1/deliveries.js";
import { useConsole } from "../../base/context.js";
import { capitalized } from "../../base/format.js";
import { useQuery } from "../../base/use-query.js";
import { Activity } from "../../controls/activity.js";
import { Field, Form } from "../../controls/forms.js";
import { Loaded } from "../../controls/loaded.js";
import { Card, ConversationLink, Table, Tag, Time, UserLink, type Tone } from "../../controls/parts.js";

const TONES: Partial<Record<string, Tone>> = {
  yes: "good",
  sent: "good",
  no: "bad",
  refused: "bad",
  gone: "bad",
  abandoned: "bad",
  pending: "warn",
  retry: "warn",
};
const TOPICS: Partial<Record<string, string>> = {
  access: "May see it",
  connection: "Connected",
  delivery: "Acknowledged",
  notification: "Notified",
  reminder: "Reminded",
};

/** A message is named by its id, or by its place, as in `group:hikers #12`. */
function messageIn(text: string) {
  const [, conversationId, seq] = /^(.+?) ?#(\d+)$/.exec(text) ?? [];
  return conversationId ? { conversationId, seq: Number(seq) } : { messageId: text };
}

export function Attempts({ attempts }: { attempts: NotificationAttempt[] }) {
  return (
    <Table
      rows={attempts}
      empty="This app has no provider."
      columns={{
        Provider: ({ provider, deviceId }) => (
          <>
            {provider} <bdi class="faint">{deviceId}</bdi>
          </>
        ),
        Result: ({ result }) => <Tag tone={TONES[result]}>{result === "noDevice" ? "no device" : result}</Tag>,
        Answer: ({ answer }) => <bdi>{answer}</bdi>,
      }}
    />
  );
}

function Step({ topic, outcome, text, at }: ExplanationStep) {
  return (
    <li>
      <strong>{TOPICS[topic] ?? capitalized(topic)}</strong>
      <Tag tone={TONES[outcome]}>{outcome}</Tag>
      <span>{text}</span>
      {at > 0 && <Time at={at} />}
    </li>
  );
}

function Explanation({ userId, message }: { userId: string; message: string }) {
  const query = useQuery("explain", { userId, ...messageIn(message.trim()) });
  return (
    <Loaded query={query}>
      {({ summary, steps, attempts, activity, conversationId, seq, senderId, sentAt }) => (
        <>
          <Card title="What happened" class="explanation">
            <p class="summary">{summary}</p>
            <p class="faint padded">
              <span>
                <ConversationLink conversationId={conversationId} seq={seq} /> to <UserLink userId={userId} />
                {sentAt > 0 && (
                  <>
                    , sent by <UserLink userId={senderId} />, <Time at={sentAt} />
                  </>
                )}
              </span>
            </p>
            <ol class="steps">
              {steps.map((step, i) => (
                <Step key={i} {...step} />
              ))}
            </ol>
            {attempts.length > 0 && <Attempts attempts={attempts} />}
          </Card>
          {activity && <Activity activity={activity} />}
        </>
      )}
    </Loaded>
  );
}

export function Explain() {
  const { params, go, changed } = useConsole();
  const { user, message } = params;
  return (
    <>
      <Card title="Why didn’t they get it?">
        <Form
          class="inline padded"
          onSubmit={(values) =>
            values.user === user && values.message === message ? changed("") : go("deliveries", values)
          }
        >
          <Field label="User id" name="user" value={user} required />
          <Field label="Message" name="message" value={message} placeholder="Its id, or group:hikers #12" required />
          <button class="primary">Explain</button>
        </Form>
      </Card>
      {user && message && <Explanation userId={user} message={message} />}
    </>
  );
}
