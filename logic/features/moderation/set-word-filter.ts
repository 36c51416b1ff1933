import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { encode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import { SetWordFilterRequest } from "../../../proto/gen/tidings/v1/moderation.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import { checkChoice } from "../../core/model/limits.js";
import { upsertAll } from "../../database/bulk.js";
import type { Deps } from "./deps.js";
import { fold } from "./normalize.js";
import { LEASE_MS } from "./word-filters.js";
import { problemWith } from "./word-list.js";

/** For clocks that run at slightly different speeds, and timers that fire early. */
const LEASE_MARGIN_MS = 50;
/** A version is random, so that a restored database reuses none. */
const VERSIONS = 2 ** 47;

export function entriesIn(field: string, given: string[]): string[] {
  const entries = given.map((entry) => entry.trim());
  for (const [i, entry] of entries.entries()) {
    const problem = problemWith(entry);
    if (problem) throw new Refusal("INVALID_FIELD", `${field}[${i}]: ${problem}.`);
  }
  return entries.filter((entry) => fold(entry));
}

export const setWordFilterHandler = ({ database: { writes } }: Deps): Handler =>
  command(["admin/setWordFilter"], OWN_QUERIES, async (request, { app }) => {
    const { action } = request;
    if (action) checkChoice("action", action, ["mask", "refuse"]);
    const list = { words: entriesIn("words", request.words), allowed: entriesIn("allowed", request.allowed), action };
    if (list.words.length > 0) {
      const row = { app: app.name, version: randomInt(VERSIONS), payload: encode(SetWordFilterRequest, list) };
      await upsertAll(writes, "word_filters", ["app"], [row]);
    } else if (request.words.length + request.allowed.length > 0) {
      throw new Refusal("INVALID_FIELD", "words has no word. To remove the list, give no words and nothing allowed.");
    } else {
      await writes.deleteFrom("word_filters").where("app", "=", app.name).execute();
    }
    await sleep(LEASE_MS + LEASE_MARGIN_MS);
    return {};
  });
