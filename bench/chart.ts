// Draws a run's figures as bars, one panel for each workload.
import { figure } from "./report.js";
import type { Measurement } from "./traffic.js";

const PANELS: [workload: string, title: string, valueOf: (measured: Measurement) => number | undefined][] = [
  ["private", "Private messages a second (more is better)", ({ perSecond }) => perSecond],
  ["sweep", "Private messages a second with a p99 under 50 ms (more is better)", ({ perSecond }) => perSecond],
  ["small-groups", "Deliveries a second in groups of 10 (more is better)", ({ perSecond }) => perSecond],
  ["group", "Deliveries a second in a group of 1,000 (more is better)", ({ perSecond }) => perSecond],
  ["paced", "p99 at 1,000 messages a second, ms (less is better)", ({ p99Ms }) => p99Ms],
  ["idle", "KiB per idle connection (less is better)", ({ kibEach }) => kibEach],
];
const LABELS = {
  cluster: "Tidings, cluster",
  standalone: "Tidings, standalone",
  wukongim: "WuKongIM",
  socketio: "Socket.IO",
  ejabberd: "ejabberd",
  nats: "NATS JetStream",
};
const WIDTH = 660;
const BAR_X = 160;
const BAR_WIDTH = 400;
const ROW = 22;

export function chartOf(results: Map<string, Measurement>): string {
  const parts: string[] = [];
  let y = 0;
  for (const [workload, title, valueOf] of PANELS) {
    const bars = Object.entries(LABELS).flatMap(([target, label]) => {
      const measured = results.get(`${workload}, ${target}`);
      return measured ? { label, value: Math.max(0, valueOf(measured)!) } : [];
    });
    if (bars.length === 0) continue;
    y += 1.5 * ROW;
    parts.push(`<text x="12" y="${y}" font-weight="bold">${title}</text>`);
    const scale = BAR_WIDTH / Math.max(...bars.map(({ value }) => value));
    for (const { label, value } of bars) {
      const width = Math.ceil(value * scale);
      const colour = label.startsWith("Tidings") ? "#2563eb" : "#9ca3af";
      y += ROW;
      parts.push(
        `<text x="${BAR_X - 8}" y="${y}" text-anchor="end">${label}</text>`,
        `<rect x="${BAR_X}" y="${y - 13}" width="${width}" height="16" fill="${colour}"/>`,
        `<text x="${BAR_X + width + 6}" y="${y}">${figure(value)}</text>`,
      );
    }
  }
  const size = `width="${WIDTH}" height="${y + ROW}"`;
  const start = `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13">`;
  return [start, `<rect ${size} fill="white"/>`, ...parts, "</svg>\n"].join("\n");
}
