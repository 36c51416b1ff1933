import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { fstatSync, openSync, readSync } from "node:fs";
import { Refusal } from "../../common/errors.js";
import { isObject } from "../../common/json.js";
import { SettingError } from "../../common/settings.js";

const CHUNK_BYTES = 1 << 20;
/** Room for the largest row of an export. */
const MAX_LINE_BYTES = 64 << 20;
const MAX_PROBLEMS = 20;
const LINE_FEED = 10;

/** Without a `total`, `done` counts rows. */
export type Progress = (stage: string, done: number, total?: number) => void;

export type Line = Record<string, unknown>;

export function refuse(problem: string): never {
  throw new Refusal("INVALID_FIELD", problem);
}

/** Nothing for a blank line. */
export function parseLine(bytes: Buffer): Line | undefined {
  // `trim` also takes a byte order mark and a carriage return.
  const text = bytes.toString().trim();
  if (text.includes("\uFFFD") && !isUtf8(bytes)) refuse("It is not UTF-8. Save the file as UTF-8.");
  if (!text) return undefined;
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    refuse(`It is not JSON: ${(error as Error).message}`);
  }
  return isObject(json) ? json : refuse("It is not a JSON object.");
}

/** A JSON Lines file, which an import reads more than once: it checks every line before it writes any. */
export class LineFile {
  /** Names the content, once `check` has read it all. */
  digest = "";
  private readonly handle: number;
  private readonly size: number;
  private readonly problems = new Map<number, string>();
  private scratch = Buffer.alloc(0);

  constructor(readonly path: string) {
    this.handle = openSync(path, "r");
    const stats = fstatSync(this.handle);
    if (!stats.isFile()) throw new SettingError(`${path} is not a file. An import reads it twice, so save it first.`);
    this.size = stats.size;
  }

  /** Each line, with its number and the place where it starts. */
  *lines(onChunk?: (chunk: Buffer, start: number) => void): Generator<[bytes: Buffer, number: number, start: number]> {
    let [rest, number] = [Buffer.alloc(0), 0];
    for (let position = 0; position < this.size; position += CHUNK_BYTES) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, this.size - position));
      this.fill(chunk, position);
      const base = position - rest.length;
      onChunk?.(chunk, position);
      const bytes = Buffer.concat([rest, chunk]);
      let start = 0;
      for (let end; (end = bytes.indexOf(LINE_FEED, start)) >= 0; start = end + 1)
        yield [bytes.subarray(start, end), ++number, base + start];
      rest = bytes.subarray(start);
      if (rest.length > MAX_LINE_BYTES) this.stopAt(number + 1, `It is longer than ${MAX_LINE_BYTES} bytes.`);
    }
    if (rest.length > 0) yield [rest, number + 1, this.size - rest.length];
  }

  /** Gives `visit` every line that is not blank, and then throws if any was bad. */
  check(progress: Progress, visit: (line: Line, number: number, start: number, length: number) => void): void {
    const hash = createHash("sha256");
    const lines = this.lines((chunk, start) => {
      hash.update(chunk);
      progress("Reading", start, this.size);
    });
    for (const [bytes, number, start] of lines) {
      try {
        const line = parseLine(bytes);
        if (line) visit(line, number, start, bytes.length);
      } catch (error) {
        this.blame(number, error);
      }
    }
    this.digest = hash.digest("base64url");
    this.requireNoProblems();
  }

  lineAt(start: number, length: number): Line {
    if (this.scratch.length < length) this.scratch = Buffer.allocUnsafe(2 * length);
    const bytes = this.scratch.subarray(0, length);
    this.fill(bytes, start);
    return parseLine(bytes)!;
  }

  /** Notes a refusal of a line, so that one run names many. Any other error is thrown. */
  blame(number: number, error: unknown): void {
    if (!(error instanceof Refusal)) throw error;
    this.problems.set(number, error.message);
    if (this.problems.size >= MAX_PROBLEMS) this.requireNoProblems();
  }

  stopAt(number: number, problem: string): never {
    this.problems.set(number, problem);
    throw this.report();
  }

  requireNoProblems(): void {
    if (this.problems.size > 0) throw this.report();
  }

  private report(): SettingError {
    const lines = [...this.problems]
      .sort(([a], [b]) => a - b)
      // A problem may quote the file, which must not get to steer the terminal.
      .map(([number, problem]) => `${this.path}, line ${number}: ${problem.slice(0, 500).replace(/\p{Cc}/gu, " ")}`);
    const more = lines.length >= MAX_PROBLEMS ? "There may be more. " : "";
    return new SettingError(`${lines.join("\n")}\n${more}This run imported nothing.`);
  }

  private fill(bytes: Buffer, position: number): void {
    if (readSync(this.handle, bytes, 0, bytes.length, position) < bytes.length)
      throw new SettingError(`${this.path} changed while it was read.`);
  }
}
