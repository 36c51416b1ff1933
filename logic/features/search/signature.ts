// A block's signature is a Bloom filter of its terms, which are hashes of: each word and each of its prefixes, each
// character of a run and each pair of them, and each message's sender and type.
// Stored signatures depend on this file, so a change to it must come with a migration that empties `search_progress`.
import type { Event } from "../../../proto/gen/tidings/v1/event.js";
import { fold, isRunAt } from "./fold.js";
import type { Query } from "./query.js";

/** With these two, about one block in 170 passes for a term that it lacks. Each probe is two bits of one byte. */
const BITS_PER_TERM = 12;
const PROBES_PER_TERM = 3;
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

/** A word's terms come shortest first. A needle's terms are among those of every text that holds it. */
function addTerms(folded: string, terms: Terms): void {
  let hash = 0;
  let tokenLength = 0;
  let isRun = false;
  for (let i = 0; i < folded.length; i++) {
    const unit = folded.charCodeAt(i);
    if (unit === SPACE) {
      if (tokenLength > 0 && !isRun) terms.push(extend(hash, SPACE));
      tokenLength = 0;
      continue;
    }
    if (tokenLength === 0) {
      isRun = isRunAt(folded, i);
      hash = SEEDS.word;
    }
    if (isRun) {
      const single = extend(SEEDS.run, unit);
      terms.push(single);
      if (tokenLength > 0) terms.push(extend(hash, unit));
      hash = single;
    } else {
      hash = extend(hash, unit);
      if (tokenLength < MAX_PREFIX_UNITS) terms.push(hash);
    }
    tokenLength++;
  }
}

/** One of a term's probes, as a hash from which `offsetOf` and `maskOf` take their parts. */
const probeOf = (term: number, n: number) => extend(extend(term, n + 1), 0);
const offsetOf = (probe: number) => probe >>> 8;

/** The 56 ordered pairs of two different bits, repeated for each value of a byte. */
const MASKS = Uint8Array.from({ length: 256 }, (_, n) => (1 << (n % 8)) | (1 << ((n + 1 + ((n >> 3) % 7)) % 8)));
const maskOf = (probe: number) => MASKS[probe & 0xff]!;

/** A signature passes if its byte at `offset`, modulo its length, has the bits of `mask`. */
export interface Probe {
  offset: number;
  mask: number;
}

/** A signature that fails any of these belongs to a block with no match. The likeliest to fail come first. */
export function probesOf({ needles, senderId, type }: Query): Probe[] {
  const tokens = needles.flatMap((needle) => needle.match(/[^ ]+ ?/g)!).sort((a, b) => b.length - a.length);
  const rarestFirst = tokens.map((token) => {
    const terms: number[] = [];
    addTerms(token, terms);
    // A run's pairs say more than its characters, and a word's last terms more than its first.
    if (isRunAt(token, 0)) return terms.filter((_term, i) => i % 2 === 0).reverse();
    return terms.reverse().slice(0, 3);
  });
  const inTurns = Array.from({ length: MAX_QUERY_TERMS }, (_, i) => rarestFirst.flatMap((terms) => terms[i] ?? []));
  const terms = [...new Set(inTurns.flat())].slice(0, MAX_QUERY_TERMS);
  if (senderId) terms.push(termOf(SEEDS.sender, senderId));
  if (type) terms.push(termOf(SEEDS.type, type));
  const probes = Array.from({ length: PROBES_PER_TERM }, (_, n) => terms.map((term) => probeOf(term, n)));
  return probes.flat().map((probe) => ({ offset: offsetOf(probe), mask: maskOf(probe) }));
}

/** A power of two, well above `MAX_TERMS`. */
const SLOTS = 1 << 15;

/** Makes one signature after another. A `Set` in place of its hash table would cost more than all the rest of indexing. */
export class SignatureBuilder {
  /** The number of the signature that last used each slot, and its term there. */
  private readonly slots = new Int32Array(2 * SLOTS);
  private readonly terms = new Int32Array(MAX_TERMS);
  private count = 0;
  private number = 1;

  add({ senderId, message }: Event): void {
    if (!message || message.recalled || this.count === MAX_TERMS) return;
    this.push(termOf(SEEDS.sender, senderId));
    this.push(termOf(SEEDS.type, message.type));
    addTerms(fold(message.text), this);
    if (message.attachment) addTerms(fold(message.attachment.name), this);
  }

  push(term: number): void {
    const { slots, number } = this;
    if (this.count === MAX_TERMS) return;
    let slot = 2 * (term & (SLOTS - 1));
    while (slots[slot] === number) {
      if (slots[slot + 1] === term) return;
      slot = (slot + 2) % slots.length;
    }
    slots[slot] = number;
    slots[slot + 1] = term;
    this.terms[this.count++] = term;
  }

  /** The signature of what was added since the last call. */
  finish(): Buffer {
    const { count, terms } = this;
    this.count = 0;
    this.number = (this.number + 1) | 0;
    if (count === MAX_TERMS) return BLANK_SIGNATURE;
    const length = Math.max(1, Math.ceil((count * BITS_PER_TERM) / 8));
    const signature = Buffer.alloc(length);
    for (let i = 0; i < count; i++) {
      for (let n = 0; n < PROBES_PER_TERM; n++) {
        const probe = probeOf(terms[i]!, n);
        signature[offsetOf(probe) % length]! |= maskOf(probe);
      }
    }
    return signature;
  }
}
