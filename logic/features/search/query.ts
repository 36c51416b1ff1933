// What a query means. Nothing here does I/O.
import type { Event, Message } from "../../../proto/gen/tidings/v1/event.js";
import type { SearchMatch, TextRange } from "../../../proto/gen/tidings/v1/search.js";
import { fold, isRunAt, foldWithOrigins } from "./fold.js";

/** Phones and Chinese keyboards type the other forms. */
const QUOTE = /["“”„＂]/;
const MAX_RANGES = 100;

export interface Query {
  /** A message matches if its folded text or file name holds each of these. A space in one stands for a word's edge. */
  needles: string[];
  /** Empty for any. */
  senderId: string;
  type: string;
}

const tokensOf = (folded: string) => folded.split(" ").filter(Boolean);

/** A run may be found inside a longer one, and a prefix at the start of a longer word. */
function needleOf(tokens: string[], isPrefix: boolean): string {
  const start = isRunAt(tokens[0]!, 0) ? "" : " ";
  const end = isPrefix || isRunAt(tokens.at(-1)!, 0) ? "" : " ";
  return start + tokens.join(" ") + end;
}

/** A quote that is not closed yet makes a phrase whose last word is a prefix. */
export function needlesOf(text: string): string[] {
  const parts = text.split(QUOTE).map((part) => tokensOf(fold(part)));
  const needles = parts.flatMap((tokens, i) => {
    const isPhrase = i % 2 === 1;
    const groups = isPhrase && tokens.length > 0 ? [tokens] : tokens.map((token) => [token]);
    const isLastPart = i === parts.length - 1;
    return groups.map((group, j) => needleOf(group, isLastPart && j === groups.length - 1));
  });
  // The longest is the likeliest to be missing, which ends a check early.
  return [...new Set(needles)].sort((a, b) => b.length - a.length);
}

export function matches({ needles, senderId, type }: Query, event: Event): boolean {
  const { message } = event;
  if (!message || (senderId && event.senderId !== senderId) || (type && message.type !== type)) return false;
  const text = fold(message.text);
  const fileName = message.attachment ? fold(message.attachment.name) : "";
  return needles.every((needle) => text.includes(needle) || fileName.includes(needle));
}

function rangesIn(text: string, needles: string[]): TextRange[] {
  const { folded, origins } = foldWithOrigins(text);
  const found: TextRange[] = [];
  for (const needle of needles) {
    const first = needle.startsWith(" ") ? 1 : 0;
    const length = needle.trimEnd().length;
    let at = folded.indexOf(needle);
    for (let count = 0; at >= 0 && count < MAX_RANGES; count++) {
      found.push({ start: origins.starts[at + first]!, end: origins.ends[at + length - 1]! });
      at = folded.indexOf(needle, at + length);
    }
  }

  const merged: TextRange[] = [];
  for (const range of found.sort((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (last && range.start <= last.end) last.end = Math.max(last.end, range.end);
    else merged.push(range);
  }
  return merged.slice(0, MAX_RANGES);
}

export const matchOf = ({ needles }: Query, { text, attachment }: Message): SearchMatch => ({
  text: rangesIn(text, needles),
  fileName: attachment ? rangesIn(attachment.name, needles) : [],
});
