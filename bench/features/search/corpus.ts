// The texts of the search benchmark, and its queries.
import { readFileSync } from "node:fs";
import { TEXT_BYTES } from "../../stamp.js";

const MADE_UP_WORDS = 50_000;
const MADE_UP_TEXTS = 50_000;
const LETTERS = "abcdefghijklmnopqrstuvwxyz";

export interface Corpus {
  name: string;
  /** Each has about `TEXT_BYTES`. Messages are drawn from them at random. */
  texts: string[];
  /** It has no spaces, and its words are pairs of characters. */
  isChinese: boolean;
}

export function seededRandom(seed: number): () => number {
  return () => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return seed / 2 ** 32;
  };
}

const pick = <T>(items: ArrayLike<T>, random: () => number) => items[Math.floor(random() * items.length)]!;

function cut(pieces: Iterable<string>, maxTexts = Infinity): string[] {
  const texts = [];
  let text = "";
  for (const piece of pieces) {
    text += piece;
    if (Buffer.byteLength(text) < TEXT_BYTES - 2) continue;
    if (texts.push(text) === maxTexts) break;
    text = "";
  }
  return texts;
}

/** Words of 2 to 9 random letters, by Zipf's law. They share fewer prefixes than a language's, and so are harder. */
function* madeUpWords(): Generator<string> {
  const random = seededRandom(1);
  const word = () => Array.from({ length: 2 + Math.floor(8 * random()) }, () => pick(LETTERS, random)).join("");
  const words = Array.from({ length: MADE_UP_WORDS }, word);
  while (true) yield `${words[Math.floor(MADE_UP_WORDS ** random()) - 1]!} `;
}

/** Made-up words, and the prose in the files that `SEARCH_ENGLISH` and `SEARCH_CHINESE` name. */
export function loadCorpora(): Corpus[] {
  const corpora = [{ name: "made-up", texts: cut(madeUpWords(), MADE_UP_TEXTS), isChinese: false }];
  for (const name of ["english", "chinese"]) {
    const variable = `SEARCH_${name.toUpperCase()}`;
    const path = process.env[variable];
    if (!path) {
      console.log(`${name} is left out, since ${variable} names no file of prose`);
      continue;
    }
    const prose = readFileSync(path, "utf8").replace(/\s+/g, " ");
    const isChinese = name === "chinese";
    corpora.push({ name, texts: cut(isChinese ? prose : prose.split(/(?<= )/)), isChinese });
  }
  return corpora;
}

/** A query, with the test of a plain text that says what it must find. */
export interface Question {
  query: string;
  isIn: (plain: string) => boolean;
}

/** A text as a plain scan sees it: in lower case, with a space on each side of each word or run. */
export const plainOf = (text: string) =>
  ` ${text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/[^\p{L}\p{N}]+/gu, " ")} `;

function byFrequency(plains: string[], pattern: RegExp): string[] {
  const counts = new Map<string, number>();
  for (const plain of plains)
    for (const [, word] of plain.matchAll(pattern)) counts.set(word!, (counts.get(word!) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]).map(([word]) => word);
}

export const WORST_CASE = "a phrase of common words that is absent";

/** `count` queries of each kind. */
export function questionsFor({ texts, isChinese }: Corpus, count: number): Record<string, Question[]> {
  const random = seededRandom(2);
  const plains = texts.map(plainOf);
  const all = plains.join("");
  const edge = isChinese ? "" : " ";
  const words = byFrequency(plains, isChinese ? /(?=(\p{sc=Han}{2}))/gu : / ([a-z]+)(?= )/g);
  const characters = isChinese ? byFrequency(plains, /(\p{sc=Han})/gu) : Array.from(LETTERS);
  const ranked = (items: string[], from: number, to: number) => pick(items.slice(from, to), random);

  const holding = (query: string, ...parts: string[]): Question => ({
    query,
    isIn: (plain) => parts.every((part) => plain.includes(part)),
  });
  const prefix = (word: string) => holding(word, edge + word);
  const twoWords = (first: string, last: string) => holding(`${first} ${last}`, edge + first + edge, edge + last);
  const phrase = (text: string) => holding(`"${text}"`, edge + text + edge);
  const absent = (make: () => Question): Question => {
    const question = make();
    return question.isIn(all) ? absent(make) : question;
  };
  // These differ from what is common by one term only, which is the hardest case for a signature.
  const nearMiss = () => prefix(ranked(isChinese ? characters : words, 0, 100) + ranked(characters, 0, 100));

  const makers: Record<string, () => Question> = {
    "a common word": () => prefix(ranked(words, 0, 20)),
    "a word of middle rank": () => prefix(ranked(words, 200, 2000)),
    "a rare word": () => prefix(ranked(words, -2000, Infinity)),
    "an absent word": () => absent(nearMiss),
    "one character": () => prefix(pick(characters, random)),
    "two words of middle rank": () => twoWords(ranked(words, 200, 2000), ranked(words, 200, 2000)),
    [WORST_CASE]: () =>
      absent(() => phrase([0, 1, 2].map(() => ranked(isChinese ? characters : words, 0, 10)).join(edge))),
  };
  return Object.fromEntries(Object.entries(makers).map(([kind, make]) => [kind, Array.from({ length: count }, make)]));
}
