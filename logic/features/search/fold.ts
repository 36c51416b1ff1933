// Folds a text into the form in which it is indexed and matched: without case, accents or width, and with one space
// before, between and after its tokens. A token is a word, or a run of characters from scripts that have no spaces.
// Stored signatures depend on this file, so a change to it must come with a migration that empties `search_progress`.

const SEPARATOR = 1;
const WORD = 2;
const RUN = 3;
/** It makes one character with the one before it, as a kana's voicing mark or a Hangul vowel does. */
const JOINER = 4;
/** It folds to no character, or to more than one. */
const SEVERAL = 5;

const IS_SEARCHABLE = /[\p{Alphabetic}\p{M}\p{N}\p{Radical}]/u;
const IS_EMOJI = /[\p{Extended_Pictographic}\p{Regional_Indicator}]/u;
const IS_UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Bopomofo}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}ー〆]/u;
const IS_JOINER = /[\u3099-\u309a\u1161-\u11ff]/u;
/** Accents, the optional vowels and the stretching of Hebrew and Arabic, skin tones, and what is not drawn. */
const IS_IGNORED =
  /(?=\p{M})[\p{sc=Inherited}\p{sc=Cyrillic}\p{sc=Hebrew}\p{sc=Arabic}]|\u0640|\p{Emoji_Modifier}|\p{Default_Ignorable_Code_Point}/u;
/** Unicode does not decompose these. */
const PLAIN_LETTERS: Record<string, string> = { æ: "ae", œ: "oe", ø: "o", đ: "d", ð: "d", ħ: "h", ł: "l", þ: "th" };

const SPACE = 0x20;
const LAST_SINGLE_UNIT = 0xffff;

// A folded character and its kind share one number, so that the usual character takes one look-up.
const pack = (code: number, kind: number) => (code << 3) | kind;
const codeOf = (entry: number) => entry >> 3;
const kindOf = (entry: number) => entry & 7;

const isOneUnit = (code: number) => code < 0xd800 || (code > 0xdfff && code <= LAST_SINGLE_UNIT);

/** By code point, filled as characters are met. */
const entries = new Int32Array(0x110000);
/** The same, for only those characters that are one unit and fold to one unit, whatever comes before them. */
const plainEntries = new Int32Array(LAST_SINGLE_UNIT + 1);
const severals = new Map<number, number[]>();

const isIgnored = (character: string) => IS_IGNORED.test(character) && !IS_JOINER.test(character);

function foldCharacter(character: string): string {
  if (isIgnored(character)) return "";
  if (!IS_SEARCHABLE.test(character)) return character;
  const composed = character.normalize("NFKC");
  // A syllable stays whole, so that 하 does not find 한.
  const parts = IS_UNSPACED.test(composed) ? composed : character.normalize("NFKD");
  const bare = Array.from(parts).filter((part) => !isIgnored(part));
  // The way through upper case makes ß, ς and ı into ss, σ and i.
  const lower = bare.map((part) => part.toLowerCase().toUpperCase().toLowerCase());
  return lower.map((part) => PLAIN_LETTERS[part] ?? part).join("");
}

function classify(folded: string): number {
  if (IS_JOINER.test(folded)) return JOINER;
  if (IS_SEARCHABLE.test(folded)) return IS_UNSPACED.test(folded) ? RUN : WORD;
  return IS_EMOJI.test(folded) ? RUN : SEPARATOR;
}

function learn(code: number): number {
  const folded = Array.from(foldCharacter(String.fromCodePoint(code)), (each) =>
    pack(each.codePointAt(0)!, classify(each)),
  );
  if (folded.length !== 1) severals.set(code, folded);
  const entry = folded.length === 1 ? folded[0]! : SEVERAL;
  if (kindOf(entry) < JOINER && isOneUnit(code) && isOneUnit(codeOf(entry))) plainEntries[code] = entry;
  entries[code] = entry;
  return entry;
}

const entryOf = (code: number) => entries[code] || learn(code);

/** Whether a folded character belongs to a run, and not to a word. */
export const isRun = (code: number) => kindOf(entryOf(code)) !== WORD;
export const isRunAt = (folded: string, index: number) => isRun(folded.codePointAt(index)!);

/** For each unit of a folded text, the part of the original that it came from. */
export interface Origins {
  starts: Int32Array;
  ends: Int32Array;
}

const originsFor = (units: number): Origins => ({ starts: new Int32Array(units), ends: new Int32Array(units) });

class Folder {
  private units = new Uint16Array(1024);
  private length = 0;
  private lastKind = SEPARATOR;
  private keepsOrigins = false;
  origins = originsFor(this.units.length);

  fold(text: string, keepsOrigins: boolean): Uint16Array {
    this.length = 0;
    this.lastKind = SEPARATOR;
    this.keepsOrigins = keepsOrigins;
    this.push(SPACE, 0, 0);
    for (let start = 0; start < text.length;) {
      if (!keepsOrigins) start = this.addPlain(text, start);
      if (start === text.length) break;
      const code = text.codePointAt(start)!;
      const end = start + (code > LAST_SINGLE_UNIT ? 2 : 1);
      const entry = entryOf(code);
      if (entry === SEVERAL) this.addSeveral(severals.get(code)!, start, end);
      else this.add(entry, start, end);
      start = end;
    }
    this.add(SEPARATOR, text.length, text.length);
    return this.units.subarray(0, this.length);
  }

  /**
   * Does what `add` does, from `start` for as long as the characters are plain, and returns where it stopped. It takes
   * half the time, since it has no branch at the edges of words: it always writes, and advances by 0 or 1.
   */
  private addPlain(text: string, start: number): number {
    const { units } = this;
    let { length, lastKind } = this;
    const end = Math.min(text.length, start + ((units.length - length) >> 1));
    for (; start < end; start++) {
      const entry = plainEntries[text.charCodeAt(start)]!;
      if (entry === 0) break;
      const kind = kindOf(entry);
      units[length] = SPACE;
      length += Number(kind !== lastKind) & Number(lastKind !== SEPARATOR);
      units[length] = codeOf(entry);
      length += Number(kind !== SEPARATOR);
      lastKind = kind;
    }
    this.length = length;
    this.lastKind = lastKind;
    return start;
  }

  private add(entry: number, start: number, end: number): void {
    const code = codeOf(entry);
    let kind = kindOf(entry);
    if (kind === JOINER) {
      if (this.join(code, end)) return;
      kind = RUN;
    }
    if (kind !== this.lastKind && this.lastKind !== SEPARATOR) this.push(SPACE, start, start);
    this.lastKind = kind;
    if (kind === SEPARATOR) return;
    if (code <= LAST_SINGLE_UNIT) return this.push(code, start, end);
    const pair = String.fromCodePoint(code);
    this.push(pair.charCodeAt(0), start, end);
    this.push(pair.charCodeAt(1), start, end);
  }

  private addSeveral(several: number[], start: number, end: number): void {
    for (const entry of several) this.add(entry, start, end);
    // An accent belongs to its letter's range.
    if (several.length === 0 && this.keepsOrigins) this.origins.ends[this.length - 1] = end;
  }

  private join(code: number, end: number): boolean {
    const last = this.length - 1;
    const joined = String.fromCharCode(this.units[last]!, code).normalize("NFC");
    if (joined.length > 1) return false;
    this.units[last] = joined.charCodeAt(0);
    if (this.keepsOrigins) this.origins.ends[last] = end;
    return true;
  }

  private push(unit: number, start: number, end: number): void {
    if (this.length === this.units.length) this.grow();
    if (this.keepsOrigins) {
      this.origins.starts[this.length] = start;
      this.origins.ends[this.length] = end;
    }
    this.units[this.length++] = unit;
  }

  private grow(): void {
    const { units, origins } = this;
    const size = 2 * units.length;
    this.units = new Uint16Array(size);
    this.units.set(units);
    this.origins = originsFor(size);
    this.origins.starts.set(origins.starts);
    this.origins.ends.set(origins.ends);
  }
}

const folder = new Folder();

const textOf = (units: Uint16Array) => Buffer.from(units.buffer, 0, units.byteLength).toString("utf16le");

/** "Crème brûlée，好吃!" becomes " creme brulee 好吃 ". */
export const fold = (text: string) => textOf(folder.fold(text, false));

/** The next call overwrites the origins. */
export function foldWithOrigins(text: string): { folded: string; origins: Origins } {
  const folded = textOf(folder.fold(text, true));
  return { folded, origins: folder.origins };
}

/** Like `fold`, without making a string. The next fold overwrites the result. */
export const foldToUnits = (text: string) => folder.fold(text, false);
