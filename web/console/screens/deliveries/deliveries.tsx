import { useState } from "preact/hooks";
import type { DeadLetterInfo, NotificationAttempt } from "../../../../proto/gen/tidings/v1/deliveries.js";
import { useAction } from "../../../page/controls/action.js";
import { useConsole, type Question } from "../../base/context.js";
import { countOf, durationOf, numberOf, quoted } from "../../base/format.js";
import { useQuery } from "../../base/use-query.js";
import { Field, Form } from "../../controls/forms.js";
import { Loaded, Paged } from "../../controls/loaded.js";
import { AskButton, Card, ConversationLink, Facts, Table, Tag, Time, type Tone } from "../../controls/parts.js";
import { Attempts, Explain } from "./explain.js";

const LIVE_MS = 5000;
const LETTERS_PER_PAGE = 10;
const EVENTS_SHOWN = 3;
const TONES: Partial<Record<string, Tone>> = { working: "good", failing: "bad" };

function TestNotification() {
  const { call, params, changed } = useConsole();
  const { run, busyProps } = useAction();
  const [attempts, setAttempts] = useState<NotificationAttempt[]>();

  async function test(userId: string): Promise<void> {
    setAttempts(undefined);
    setAttempts((await call("testNotification", { userId })).items);
    changed("");
  }

  return (
    <section aria-label="Test notification" class="divided">
      <Form class="inline padded" onSubmit={({ userId = "" }) => void run(() => test(userId))}>
        <Field label="Send a test notification to" name="userId" value={params.user} placeholder="User id" required />
        <button class="secondary" {...busyProps}>
          Send the test
        </button>
      </Form>
      <div role="status">{attempts && <Attempts attempts={attempts} />}</div>
    </section>
  );
}

function Providers() {
  const { may } = useConsole();
  const providers = useQuery("listProviders", {}, LIVE_MS);
  return (
    <Card title="Notification providers">
      <Loaded query={providers}>
        {({ items }) => (
          <>
            <Table
              rows={items}
              empty="This app has no provider, so offline users are not notified."
              columns={{
                Provider: ({ provider, shared }) => (shared ? `${provider}, shared` : provider),
                State: ({ state, failure }) => (
                  <>
                    <Tag tone={TONES[state]}>{state}</Tag>
                    {failure && <small>{failure}</small>}
                  </>
                ),
                "Last request": ({ at }) => <Time at={at} />,
              }}
            />
            {items.length > 0 && may("testNotification") && <TestNotification />}
          </>
        )}
      </Loaded>
    </Card>
  );
}

function Feed() {
  const feed = useQuery("getFeedStatus", {}, LIVE_MS);
  return (
    <Card title="Event feed">
      <Loaded query={feed}>
        {({ destination, hasReader, backlog, backlogCapped, oldestAt, failure }) =>
          destination === "off" ? (
            <p class="empty">This app has no feed.</p>
          ) : (
            <Facts
              facts={{
                "Goes to": destination === "stream" ? "A gRPC stream" : "A webhook",
                Reader: hasReader ? <Tag tone="good">active</Tag> : <Tag tone="warn">none</Tag>,
                Backlog: backlogCapped ? `Over ${numberOf(backlog)} items` : countOf(backlog, "item"),
                "Oldest has waited": oldestAt > 0 && durationOf(Date.now() - oldestAt),
                "Last failure": Boolean(failure) && <span class="problem">{failure}</span>,
              }}
            />
          )
        }
      </Loaded>
    </Card>
  );
}

function LetterActions({ letter: { id, queue, kind, eventCount } }: { letter: DeadLetterInfo }) {
  const { call } = useConsole();
  const what = `the ${kind} of ${countOf(eventCount, "event")} from ${quoted(queue)}`;
  const retry: Question = {
    title: `Retry ${what}?`,
    text: "The letter goes back into its queue. If its cause has not been fixed, it comes back here.",
    action: "Retry",
    isHarmless: true,
    work: () => call("retryDeadLetters", { ids: [id] }),
    done: "The letter is back in its queue.",
  };
  const drop: Question = {
    title: `Drop ${what}?`,
    text: "Its notifications are never sent. The messages stay, and clients get them when they sync.",
    action: "Drop",
    work: () => call("dropDeadLetters", { ids: [id] }),
    done: "The letter was dropped.",
  };
  return (
    <span class="buttons">
      <AskButton method="retryDeadLetters" question={retry}>
        Retry
      </AskButton>
      <AskButton method="dropDeadLetters" question={drop}>
        Drop
      </AskButton>
    </span>
  );
}

const DeadLetters = () => (
  <Card title="Dead letters">
    <Paged method="listDeadLetters" rows={LETTERS_PER_PAGE} empty="There is no batch that push could not handle.">
      {({ items }) => (
        <Table
          rows={items}
          columns={{
            Made: ({ madeAt }) => <Time at={madeAt} />,
            Queue: ({ queue }) => <span class="code unbroken">{queue}</span>,
            Cause: ({ cause }) => <bdi>{cause}</bdi>,
            Events: ({ events, eventCount }) => (
              <>
                {events.slice(0, EVENTS_SHOWN).map((event, i) => (
                  <p key={i}>
                    <ConversationLink {...event} />
                  </p>
                ))}
                {eventCount > EVENTS_SHOWN && <small>and {numberOf(eventCount - EVENTS_SHOWN)} more</small>}
              </>
            ),
            Actions: (letter) => <LetterActions letter={letter} />,
          }}
        />
      )}
    </Paged>
  </Card>
);

export const Deliveries = () => (
  <>
    <h1>Deliveries</h1>
    <Explain />
    <div class="columns">
      <Providers />
      <Feed />
    </div>
    <DeadLetters />
  </>
);
