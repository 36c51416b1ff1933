// Sorts a file's lines into the order in which they happened. It keeps only where each is, since the file may be huge.
import { parseConversationRef, privateChatRef, type ConversationRef } from "../../common/ids.js";
import { parseHistoryLine, type HistoryLine } from "./history-lines.js";
import { refuse, type LineFile, type Progress } from "./line-file.js";

/** The kinds of step, in the order that they take within one millisecond. */
const STEP_KINDS = ["conversation", "member", "friendship", "message", "leaving", "block", "read", "user"] as const;
export type StepKind = (typeof STEP_KINDS)[number];

const AT_START = 0;
/** Later than any time, and still exact when multiplied by the number of kinds. */
const AT_END = 2 ** 48;

/**
 * A step is stored as this many numbers: its sort key, and its line's number, start and length. With an object for
 * each step, an import of 300,000 messages peaked at about 500 MiB instead of 430.
 */
const STEP_WIDTH = 4;

export interface Step {
  kind: StepKind;
  line: HistoryLine;
}

/** What the file says of one conversation. */
export class Timeline {
  /** The first time that any of its lines names. */
  earliest = Infinity;
  private steps: number[] = [];

  /** Profiles belong to no conversation. */
  constructor(readonly ref?: ConversationRef) {}

  get length(): number {
    return this.steps.length / STEP_WIDTH;
  }

  add(kind: StepKind, at: number, number: number, start: number, length: number): void {
    if (at !== AT_START && at !== AT_END) this.earliest = Math.min(this.earliest, at);
    this.steps.push(at * STEP_KINDS.length + STEP_KINDS.indexOf(kind), number, start, length);
  }

  sort(): void {
    const { steps } = this;
    const order = Array.from({ length: this.length }, (_, i) => i * STEP_WIDTH).sort((a, b) => steps[a]! - steps[b]!);
    this.steps = steps.map((_, i) => steps[order[Math.floor(i / STEP_WIDTH)]! + (i % STEP_WIDTH)]!);
  }

  numberAt(index: number): number {
    return this.steps[index * STEP_WIDTH + 1]!;
  }

  bytesAt(index: number): number {
    return this.steps[index * STEP_WIDTH + 3]!;
  }

  stepAt(index: number, file: LineFile): Step {
    const [place, , start, length] = this.steps.slice(index * STEP_WIDTH, (index + 1) * STEP_WIDTH);
    return { kind: STEP_KINDS[place! % STEP_KINDS.length]!, line: parseHistoryLine(file.lineAt(start!, length!)) };
  }
}

/** For a line that names either a conversation, or in `field` the other user of a private chat. */
function refByEither(
  app: string,
  { conversationId, about }: { conversationId?: string; about?: string },
  userId: string,
  field: string,
  otherId: string | undefined,
) {
  if ((otherId === undefined) === (conversationId === undefined)) refuse(`Give either conversationId or ${field}.`);
  if (about && !otherId) refuse(`about goes with ${field}.`);
  return otherId ? privateChatRef(app, userId, otherId, about) : parseConversationRef(app, conversationId!);
}

function refIn(app: string, line: Exclude<HistoryLine, { type: "user" }>): ConversationRef {
  if (line.type === "friendship" || line.type === "block") {
    const otherId = line.type === "block" ? line.blockedId : line.friendId;
    return otherId === line.userId ? refuse("It names one user twice.") : privateChatRef(app, line.userId, otherId);
  }
  if (line.type === "conversation" || line.type === "member") {
    const ref = parseConversationRef(app, line.conversationId);
    return ref.kind === "private" ? refuse(`A private chat needs no ${line.type} line.`) : ref;
  }
  if (line.type === "read") return refByEither(app, line, line.userId, "with", line.with);
  return refByEither(app, line, line.senderId, "to", line.to);
}

function timeOf(line: HistoryLine): number {
  if (line.type === "message") return line.sentAt;
  if (line.type === "member") return line.joinedAt ?? AT_START;
  if (line.type === "friendship") return line.since ?? AT_START;
  return line.type === "conversation" ? AT_START : AT_END;
}

/** The same file always gives the same steps in the same order, so a count of them says how far an import got. */
export function readTimelines(file: LineFile, app: string, progress: Progress): Timeline[] {
  const profiles = new Timeline();
  const timelines = new Map<string, Timeline>();
  file.check(progress, (json, number, start, length) => {
    const line = parseHistoryLine(json);
    let timeline = profiles;
    if (line.type !== "user") {
      const ref = refIn(app, line);
      if (!timelines.has(ref.id)) timelines.set(ref.id, new Timeline(ref));
      timeline = timelines.get(ref.id)!;
    }
    timeline.add(line.type, timeOf(line), number, start, length);
    if (line.type !== "member" || !line.leftAt) return;
    if (line.leftAt < timeOf(line)) refuse("leftAt is before joinedAt.");
    timeline.add("leaving", line.leftAt, number, start, length);
  });
  const all = [profiles, ...timelines.values()];
  for (const timeline of all) timeline.sort();
  return all;
}
