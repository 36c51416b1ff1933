import { useState } from "preact/hooks";
import type { TrafficPoint } from "../../../../proto/gen/tidings/v1/overview.js";
import { countOf, numberOf, timeOf } from "../../base/format.js";
import { Card } from "../../controls/parts.js";

const MINUTE_MS = 60_000;
/** Points that are further apart than this have a gap between them, in which no node reported. */
const MAX_STEP_MS = 5000;
/** The plot's own units, which are stretched to its box. */
const SIZE = 100;

export interface Series {
  name: string;
  of: (point: TrafficPoint) => number | undefined;
}

interface Props {
  title: string;
  unit: string;
  points: TrafficPoint[];
  /** They are stacked, so the top line is their sum. */
  series: Series[];
}

/** The least round number that is not below `value`, and whose half is round too. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 4, 6, 8, 10].find((step) => step * power >= value)! * power;
}

function withoutGaps(points: TrafficPoint[]): TrafficPoint[][] {
  const runs: TrafficPoint[][] = [];
  for (const [i, point] of points.entries()) {
    if (i === 0 || point.at - points[i - 1]!.at > MAX_STEP_MS) runs.push([]);
    runs.at(-1)!.push(point);
  }
  return runs;
}

export function Chart({ title, unit, points, series }: Props) {
  const [pointedAt, setPointedAt] = useState<number>();
  const end = points.at(-1)!.at;
  const minutes = Math.max(1, Math.ceil((end - points[0]!.at) / MINUTE_MS));
  const spanMs = minutes * MINUTE_MS;
  const sumOf = (point: TrafficPoint, layers = series.length) =>
    series.slice(0, layers).reduce((sum, { of }) => sum + (of(point) ?? 0), 0);
  const peak = Math.max(...points.map((point) => sumOf(point)));
  const top = roundUp(Math.max(2, peak));
  const xOf = ({ at }: TrafficPoint) => SIZE * (1 - (end - at) / spanMs);
  const trace = (run: TrafficPoint[], layers: number) =>
    run.map((point) => `${xOf(point).toFixed(2)} ${(SIZE * (1 - sumOf(point, layers) / top)).toFixed(2)}`).join("L");
  const runs = withoutGaps(points);

  const pointed = pointedAt === undefined ? undefined : points.find(({ at }) => at >= pointedAt);
  const shown = pointed ?? points.at(-1)!;
  const figureOf = (value: number | undefined) => (value === undefined ? "–" : numberOf(value));
  const hasValue = series.some(({ of }) => of(shown) !== undefined);

  function onPointerMove(event: PointerEvent): void {
    const { right, width } = (event.currentTarget as Element).getBoundingClientRect();
    setPointedAt(end - (spanMs * (right - event.clientX)) / width);
  }

  return (
    <Card title={title} class="chart" tools={pointed && <span class="faint">{timeOf(pointed.at)}</span>}>
      <p class="figure">
        <strong>{figureOf(hasValue ? sumOf(shown) : undefined)}</strong> {unit}
      </p>
      <div class="plot">
        <div class="scale" aria-hidden="true">
          <span>{numberOf(top)}</span>
          <span>{numberOf(top / 2)}</span>
          <span>0</span>
        </div>
        <svg
          viewBox={`0 0 ${SIZE} ${SIZE}`}
          preserveAspectRatio="none"
          role="img"
          aria-label={`At most ${numberOf(peak)} ${unit} in ${countOf(minutes, "minute")}`}
          onPointerMove={onPointerMove}
          onPointerLeave={() => setPointedAt(undefined)}
        >
          <path class="grid" d={`M0 0H${SIZE}M0 ${SIZE / 2}H${SIZE}M0 ${SIZE}H${SIZE}`} />
          {series
            .map(({ name }, i) => (
              <g key={name} class={`series-${i}`}>
                <path
                  class="area"
                  d={runs.map((run) => `M${trace(run, i + 1)}L${trace(run.toReversed(), i)}Z`).join("")}
                />
                <path class="line" d={runs.map((run) => `M${trace(run, i + 1)}`).join("")} />
              </g>
            ))
            .reverse()}
          {pointed && <path class="pointer" d={`M${xOf(pointed)} 0V${SIZE}`} />}
        </svg>
        <div class="times" aria-hidden="true">
          <span>{countOf(minutes, "minute")} ago</span>
          <span>now</span>
        </div>
      </div>
      <ul class="legend">
        {series.map(({ name, of }, i) => (
          <li key={name} class={`series-${i}`}>
            {name} {series.length > 1 && <b>{figureOf(of(shown))}</b>}
          </li>
        ))}
      </ul>
    </Card>
  );
}
