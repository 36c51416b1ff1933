import type { Health, NodeStatus, Traffic, TrafficPoint } from "../../../../proto/gen/tidings/v1/overview.js";
import type { Call } from "../../base/api.js";
import { useConsole } from "../../base/context.js";
import { capitalized, countOf, durationOf, numberOf, sizeOf } from "../../base/format.js";
import { useLoad, useQuery } from "../../base/use-query.js";
import { Loaded, Paged, useLocalPages } from "../../controls/loaded.js";
import { Card, ConversationLink, Table, Tag, Time, UserLink } from "../../controls/parts.js";
import { Chart, type Series } from "./chart.js";

const SPAN_MS = 5 * 60_000;
const TRAFFIC_MS = 2000;
const HEALTH_MS = 5000;
/** The newest points are asked for again, since a slow node may have added to them. */
const OVERLAP_MS = 10_000;
const NAMED_REASONS = 3;
const NODES_PER_PAGE = 25;

async function loadTraffic(call: Call, previous: Traffic | undefined): Promise<Traffic> {
  const known = previous?.points ?? [];
  const after = Math.max(0, (known.at(-1)?.at ?? 0) - OVERLAP_MS);
  const { points: fresh, nodes } = await call("getTraffic", { after });
  const points = [...known.filter(({ at }) => at <= after), ...fresh];
  return { nodes, points: points.filter(({ at }) => at >= points.at(-1)!.at - SPAN_MS) };
}

/** One for each of the commonest reasons, and one for the rest. */
function refusalSeries(points: TrafficPoint[]): Series[] {
  const totals = new Map<string, number>();
  for (const { refusals } of points)
    for (const [reason, rate] of Object.entries(refusals)) totals.set(reason, (totals.get(reason) ?? 0) + rate);
  const reasons = [...totals.keys()].sort((a, b) => totals.get(b)! - totals.get(a)!);
  const seriesOf = (name: string, some: string[]): Series => ({
    name,
    of: ({ refusals }) => some.reduce((sum, reason) => sum + (refusals[reason] ?? 0), 0),
  });
  if (reasons.length === 0) return [seriesOf("No call was refused", [])];
  const named = reasons.slice(0, NAMED_REASONS).map((reason) => seriesOf(reason, [reason]));
  return reasons.length > NAMED_REASONS ? [...named, seriesOf("Others", reasons.slice(NAMED_REASONS))] : named;
}

const STAGES: Series[] = [
  { name: "Commit", of: ({ commitMs }) => commitMs },
  { name: "Queue", of: ({ queueMs }) => queueMs },
  { name: "Delivery", of: ({ deliveryMs }) => deliveryMs },
];
const SENDS: Series[] = [{ name: "Sends, with those refused", of: ({ sends }) => sends }];
const CONNECTIONS: Series[] = [{ name: "WebSocket connections", of: ({ connections }) => connections }];

function Charts({ points }: { points: TrafficPoint[] }) {
  if (points.length === 0) return <p class="card empty">The first figures come within a few seconds.</p>;
  return (
    <div class="charts">
      <Chart title="Messages" unit="a second" points={points} series={SENDS} />
      <Chart title="Connections" unit="signed in" points={points} series={CONNECTIONS} />
      <Chart title="Latency" unit="ms on average" points={points} series={STAGES} />
      <Chart title="Refusals" unit="a second" points={points} series={refusalSeries(points)} />
    </div>
  );
}

function Nodes({ nodes }: { nodes: NodeStatus[] }) {
  const [rows, pager] = useLocalPages(nodes, NODES_PER_PAGE);
  const ifReported = (figureOf: (node: NodeStatus) => string) => (node: NodeStatus) =>
    node.version ? figureOf(node) : "–";
  return (
    <Card title="Nodes">
      <Table
        rows={rows}
        empty="No node holds a lease."
        columns={{
          Tier: ({ tier }) => <strong>{tier}</strong>,
          Address: ({ address }) => <span class="code">{address}</span>,
          Release: ({ version }) => version || <Tag tone="warn">no report</Tag>,
          "Up for": ifReported(({ startedAt }) => durationOf(Date.now() - startedAt)),
          CPU: ifReported(({ cpu }) => `${Math.round(100 * cpu)}%`),
          Memory: ifReported(({ memoryBytes }) => sizeOf(memoryBytes)),
          Connections: ifReported(({ tier, connections }) =>
            ["logic", "push"].includes(tier) ? "–" : numberOf(connections),
          ),
        }}
      />
      {pager}
    </Card>
  );
}

function Problems({ problems, checkedAt }: Health) {
  const isWell = problems.length === 0;
  return (
    <section class={isWell ? "health good" : "health bad"} aria-label="Health">
      <header>
        <h2>{isWell ? "Nothing is wrong" : countOf(problems.length, "problem")}</h2>
        <span>
          Checked at <Time at={checkedAt} />
        </span>
      </header>
      {problems.map(({ text, remedy }, i) => (
        <p key={i}>
          <strong>{text}</strong>
          {remedy}
        </p>
      ))}
    </section>
  );
}

export function Overview() {
  const { call } = useConsole();
  const health = useQuery("getHealth", {}, HEALTH_MS);
  const traffic = useLoad<Traffic>("traffic", (previous) => loadTraffic(call, previous), TRAFFIC_MS);
  return (
    <>
      <header class="heading">
        <h1>Overview</h1>
        <p>The whole installation, with all its apps.</p>
      </header>
      <Loaded query={health}>{(data) => <Problems {...data} />}</Loaded>
      <Loaded query={traffic}>
        {({ points, nodes }) => (
          <>
            <Charts points={points} />
            <Nodes nodes={nodes} />
          </>
        )}
      </Loaded>
      <Card title="Long work in this app">
        <Paged method="listJobs" everyMs={HEALTH_MS} empty="No erasure, deletion, closing or pruning is under way.">
          {({ items }) => (
            <Table
              rows={items}
              columns={{
                Job: ({ kind }) => capitalized(kind),
                Of: ({ kind, subject }) =>
                  kind === "erase" ? <UserLink userId={subject} /> : <ConversationLink conversationId={subject} />,
                Done: ({ done }) => countOf(done, "item"),
                Began: ({ startedAt }) => <Time at={startedAt} />,
              }}
            />
          )}
        </Paged>
      </Card>
    </>
  );
}
