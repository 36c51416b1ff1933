import { Refusal } from "../../../common/errors.js";
import { CAPITAL_I, DOT_ABOVE, DOTLESS_I, letterOf, readingsOf, SPACE, type Letter } from "./normalize.js";
import { NO_NODE, ROOT, Trie } from "./trie.js";

/** Text that may be shown, and after it the unfiltered end that could still turn into a forbidden word. */
export interface Screened {
  text: string;
  held: string;
}

export type Action = "mask" | "refuse";

type Span = [start: number, end: number];

const NO_MATCH = 0;
/** Longer than any match, because more text could make one of any length. */
const UNDECIDED = 2 ** 30 - 1;
/** Enough of what was shown to find its last visible character. */
const CONTEXT_UNITS = 8;

const widthOf = (codePoint: number) => (codePoint > 0xffff ? 2 : 1);

export const forbiddenWord = (field: string) =>
  new Refusal("CONTENT_REFUSED", `The ${field} has a word that this app forbids.`);

/** The part of `text` between `from` and `to`, with the spans that start in it masked. */
function masked(text: string, spans: Span[], from: number, to: number): string {
  let result = "";
  let at = from;
  for (const [start, end] of spans) {
    if (start >= to) break;
    result += text.slice(at, start) + text.slice(start, end).replace(/[^]/gu, "*");
    at = end;
  }
  return result + text.slice(at, to);
}

/** Where the longest word of `trie` that starts at `start` ends. `node` and `last` go on with a word that has begun. */
function longestAt(trie: Trie, text: string, start: number, isStreaming: boolean, node = ROOT, last?: Letter): number {
  let longest = NO_MATCH;
  let lastEnd = start;
  for (let at = start; at < text.length;) {
    const codePoint = text.codePointAt(at)!;
    const letter = letterOf(codePoint);
    at += widthOf(codePoint);
    if (!letter.folded || (letter === SPACE && last === SPACE)) continue;
    if (codePoint === DOT_ABOVE && last?.folded === "i") {
      lastEnd = at;
      continue;
    }
    if (last && trie.endsWord(node) && !(last.joins && letter.joins)) longest = Math.max(longest, lastEnd);
    const dotless = letter === CAPITAL_I ? trie.step(node, DOTLESS_I.folded) : NO_NODE;
    if (dotless !== NO_NODE) longest = Math.max(longest, longestAt(trie, text, at, isStreaming, dotless, DOTLESS_I));
    node = trie.step(node, letter.folded);
    if (node === NO_NODE) return longest;
    last = letter;
    lastEnd = at;
  }
  if (isStreaming) return UNDECIDED;
  return trie.endsWord(node) ? Math.max(longest, lastEnd) : longest;
}

/**
 * Finds listed words: whole ones in scripts that have spaces, and anywhere in those that have none. A word that lies
 * wholly within an `allowed` word or phrase does not count.
 */
export class WordFilter {
  private readonly forbidden: Trie;
  private readonly allowed: Trie | undefined;

  constructor(
    words: readonly string[],
    private readonly action: Action,
    allowed: readonly string[] = [],
  ) {
    this.forbidden = new Trie(words.flatMap(readingsOf));
    this.allowed = allowed.length > 0 ? new Trie(allowed.flatMap(readingsOf)) : undefined;
  }

  /** Masks or refuses `text`, which follows `shown`. However a text is cut up, the pieces come to the same result. */
  screen(text: string, isStreaming = false, shown = "", field = "text"): Screened {
    const before = shown.slice(-CONTEXT_UNITS);
    const whole = before + text;
    const { spans, settled } = this.find(whole, before.length, isStreaming);
    if (spans.length > 0 && this.action === "refuse") throw forbiddenWord(field);
    return { text: masked(whole, spans, before.length, settled), held: whole.slice(settled) };
  }

  /** Masks `text`, even if the action is to refuse it. */
  mask(text: string): string {
    return masked(text, this.find(text, 0, false).spans, 0, text.length);
  }

  /** The parts of `text` that are forbidden. */
  matchesIn(text: string): string[] {
    return this.find(text, 0, false).spans.map(([start, end]) => text.slice(start, end));
  }

  /** The spans to mask. Text before `settled` is judged for good, whatever is appended. */
  private find(text: string, from: number, isStreaming: boolean): { spans: Span[]; settled: number } {
    const { forbidden, allowed } = this;
    const spans: Span[] = [];
    let isInWord = false;
    let allowedEnd = 0;
    // Words that overlap, of either list, are held back together.
    let overlapStart = from;
    let overlapEnd = from;
    for (let at = 0, codePoint; at < text.length; at += widthOf(codePoint)) {
      codePoint = text.codePointAt(at)!;
      const { folded, joins } = letterOf(codePoint);
      if (!folded) continue;
      const canStart = at >= from && !(isInWord && joins);
      isInWord = joins;
      if (!canStart) continue;
      if (allowed) allowedEnd = Math.max(allowedEnd, longestAt(allowed, text, at, isStreaming));
      const end = longestAt(forbidden, text, at, isStreaming);
      if (at >= overlapEnd) overlapStart = at;
      overlapEnd = Math.max(overlapEnd, allowedEnd, end);
      if (overlapEnd === UNDECIDED) return { spans, settled: overlapStart };
      if (end <= allowedEnd) continue;
      const last = spans.at(-1);
      if (last && last[1] > at) last[1] = Math.max(last[1], end);
      else spans.push([at, end]);
    }
    return { spans, settled: text.length };
  }
}
