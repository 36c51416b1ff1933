// A block's signature is a Bloom filter of its terms, which are hashes of: each word and each of its prefixes, each
// character of a run and each pair of them, and each message's sender and type.
// Stored signatures depend on this file, so a change to it must come with a migration that empties `search_progress`.
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import { foldToUnits, isRun } from "./fold.js";
import type { Query } from "./query.js";

/** With these two, about one block in 170 passes for a term that it lacks. Each probe is two bits of one byte. */
const BITS_PER_TERM = 12;
const PROBES_PER_TERM = 3;
/** One for each probe. */
const MULTIPLIERS = Int32Array.of(0x85ebca6b, 0xc2b2ae35, 0x27d4eb2f);
/** A longer prefix is looked up by its start, so that a text without spaces has few terms. */
const MAX_PREFIX_UNITS = 16;
/** About 30 KB of signature. A block with more terms is read by every search instead. */
const MAX_TERMS = 20_000;
/** More would cost more in the blocks that pass than they save in those that do not. */
const MAX_QUERY_TERMS = 12;

/** It has every bit, so it passes for every query, and says nothing about its block. */
export const BLANK_SIGNATURE = Buffer.from([0xff]);

const SPACE = 0x20;
const SEEDS = { word: 0x2f0b4c47, run: 0x51ed270b, sender: 0x1b873593, type: 0x6c8e9cf5 };

/** FNV-1a's step, with a larger multiplier and a shift, since a unit has 16 bits. */
function extend(hash: number, unit: number): number {
  const product = Math.imul(hash ^ unit, 0x9e3779b1);
  return product ^ (product >>> 15);
}

function termOf(seed: number, value: string): number {
  let hash = seed;
  for (let i = 0; i < value.length; i++) hash = extend(hash, value.charCodeAt(i));
  return hash;
}

interface Terms {
  push(term: number): void;
}

/** Adds the terms of the word at `start`, shortest first, and returns where it ends. */
function addWord(folded: Uint16Array, start: number, terms: Terms): number {
  let hash = SEEDS.word;
  let i = start;
  for (; folded[i] !== SPACE; i++) {
    hash = extend(hash, folded[i]!);
    if (i - start < MAX_PREFIX_UNITS) terms.push(hash);
  }
  terms.push(extend(hash, SPACE));
  return i;
}

/** Adds the terms of the run at `start`, and returns where it ends. */
function addRun(folded: Uint16Array, start: number, terms: Terms): number {
  let previous = 0;
  let i = start;
  for (; folded[i] !== SPACE; i++) {
    const single = extend(SEEDS.run, folded[i]!);
    terms.push(single);
    if (i > start) terms.push(extend(previous, folded[i]!));
    previous = single;
  }
  return i;
}

/** A token that starts with a surrogate pair counts as a run, in a text and in a query alike. */
function addTerms(text: string, terms: Terms): void {
  const folded = foldToUnits(text);
  for (let i = 1; i < folded.length; i++) i = isRun(folded[i]!) ? addRun(folded, i, terms) : addWord(folded, i, terms);
}

/** Some terms of every text that holds a needle's token, the rarest first. A word that is no prefix ends with a space. */
function termsOfToken(token: string): number[] {
  const terms: number[] = [];
  const folded = Uint16Array.from(`${token} `.split(""), (unit) => unit.charCodeAt(0));
  // A run's pairs say more than its characters, and a word's last terms more than its first.
  if (isRun(folded[0]!)) {
    addRun(folded, 0, terms);
    return terms.filter((_term, i) => i % 2 === 0).reverse();
  }
  addWord(folded, 0, terms);
  if (!token.endsWith(" ")) terms.pop();
  return terms.reverse().slice(0, 3);
}

/** One of a term's probes, as a hash from which `positionOf` and `maskOf` take their parts. A term's lowest bit is unused. */
const probeOf = (term: number, n: number) => Math.imul(term | 1, MULTIPLIERS[n]!);
const positionOf = (probe: number) => probe >>> 16;

/** The 56 ordered pairs of two different bits, repeated for each value of a byte. */
const MASKS = Uint8Array.from({ length: 256 }, (_, n) => (1 << (n % 8)) | (1 << ((n + 1 + ((n >> 3) % 7)) % 8)));
const maskOf = (probe: number) => MASKS[(probe >>> 8) & 0xff]!;

/** A signature passes if its byte at `position`, in 65,536ths of its length, has the bits of `mask`. */
export interface Probe {
  position: number;
  mask: number;
}

/** A signature that fails any of these belongs to a block with no match. The likeliest to fail come first. */
export function probesOf({ needles, senderId, type }: Query): Probe[] {
  const tokens = needles.flatMap((needle) => needle.match(/[^ ]+ ?/g)!).sort((a, b) => b.length - a.length);
  const rarestFirst = tokens.map(termsOfToken);
  const inTurns = Array.from({ length: MAX_QUERY_TERMS }, (_, i) => rarestFirst.flatMap((terms) => terms[i] ?? []));
  const terms = [...new Set(inTurns.flat())].slice(0, MAX_QUERY_TERMS);
  if (senderId) terms.push(termOf(SEEDS.sender, senderId));
  if (type) terms.push(termOf(SEEDS.type, type));
  const probes = Array.from({ length: PROBES_PER_TERM }, (_, n) => terms.map((term) => probeOf(term, n)));
  return probes.flat().map((probe) => ({ position: positionOf(probe), mask: maskOf(probe) }));
}

/** That gives well over `MAX_TERMS` slots. */
const SLOT_BITS = 15;
const SLOTS = 1 << SLOT_BITS;
const EMPTY = 0;

/** Makes one signature after another. A `Set` in place of its hash table would cost more than all the rest of indexing. */
export class SignatureBuilder {
  private readonly slots = new Int32Array(SLOTS);
  /** The first `count` name the slots that hold a term. */
  private readonly used = new Uint16Array(MAX_TERMS);
  private count = 0;

  add({ senderId, message }: Event): void {
    if (!message || message.recalled || this.count === MAX_TERMS) return;
    this.push(termOf(SEEDS.sender, senderId));
    this.push(termOf(SEEDS.type, message.type));
    addTerms(message.text, this);
    if (message.attachment) addTerms(message.attachment.name, this);
  }

  /** No branch depends on whether the term is new, since the processor would often guess that wrong. */
  push(term: number): void {
    const { slots, count } = this;
    if (count === MAX_TERMS) return;
    const stored = term | 1;
    let slot = term >>> (32 - SLOT_BITS);
    while (Number(slots[slot] !== EMPTY) & Number(slots[slot] !== stored)) slot = (slot + 1) & (SLOTS - 1);
    this.used[count] = slot;
    this.count = count + Number(slots[slot] === EMPTY);
    slots[slot] = stored;
  }

  /** The signature of what was added since the last call. */
  finish(): Buffer {
    const { count, slots, used } = this;
    const length = Math.max(1, Math.ceil((count * BITS_PER_TERM) / 8));
    // Buffers from the pool share their memory, which makes them much cheaper to pass to SQLite's thread.
    const signature = Buffer.allocUnsafe(length).fill(0);
    for (let i = 0; i < count; i++) {
      const term = slots[used[i]!]!;
      slots[used[i]!] = EMPTY;
      for (let n = 0; n < PROBES_PER_TERM; n++) {
        const probe = probeOf(term, n);
        signature[Math.imul(positionOf(probe), length) >>> 16]! |= maskOf(probe);
      }
    }
    this.count = 0;
    return count === MAX_TERMS ? BLANK_SIGNATURE : signature;
  }
}
