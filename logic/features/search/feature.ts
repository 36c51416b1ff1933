// Search: finds messages by their text and file name. docs/contributing/design.md explains the index.
import type { Feature } from "../../api/feature.js";
import { blankingWrites, pruneBlocks } from "./blocks.js";
import type { Deps } from "./deps.js";
import { searchHandler } from "./handler.js";
import { Indexer } from "./indexer.js";
import { searchSettings } from "./settings.js";

export const searchFeature = {
  settings: searchSettings,
  onContentChange: blankingWrites,
  onPrune: pruneBlocks,
  create(deps: Deps) {
    const indexer = new Indexer(deps);
    return { handlers: [searchHandler(deps, indexer)], jobs: deps.settings.searchIndex ? [indexer.job] : [] };
  },
} satisfies Feature;
