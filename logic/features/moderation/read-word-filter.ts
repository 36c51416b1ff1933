// How the backend reads the word list, and tries it or another on a text.
import { OWN_QUERIES, WHOLE_PAGE } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import type { App } from "../../auth/apps.js";
import type { Deps } from "./deps.js";
import { entriesIn } from "./set-word-filter.js";
import { WordFilter } from "./word-filter.js";
import type { WordFilters } from "./word-filters.js";

export function readWordFilterHandlers({ limits }: Deps, filters: WordFilters): Handler[] {
  async function filterInForce(app: App): Promise<WordFilter | undefined> {
    await filters.renew();
    return filters.of(app);
  }

  return [
    query(["admin/getWordFilter"], WHOLE_PAGE, (_request, { app }) => filters.listOf(app)),

    query(["admin/tryWordFilter"], OWN_QUERIES, async ({ text, words, allowed }, { app }) => {
      limits.content(text);
      const filter =
        words.length > 0
          ? new WordFilter(entriesIn("words", words), "mask", entriesIn("allowed", allowed))
          : await filterInForce(app);
      return { matches: filter?.matchesIn(text) ?? [], masked: filter?.mask(text) ?? text };
    }),
  ];
}
