import type { Event, SearchHit, SearchResults } from "@tidings/client";
import { useEffect, useState } from "preact/hooks";
import { useApp } from "../app-context.js";
import { useLoad } from "../controls/loading.js";

/** A search starts once the typing has paused for this long. */
const TYPING_PAUSE_MS = 250;

function useSettled(text: string): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

function outdates({ conversationId, edited, recalled, erased, deleted }: Event, hit: SearchHit): boolean {
  if (conversationId !== hit.conversationId) return false;
  const changed = edited?.streaming ? undefined : (edited ?? recalled);
  return changed?.seq === hit.seq || erased?.userId === hit.senderId || deleted !== undefined;
}

/** The hits for what is typed, or undefined until they are known. It searches again when one is edited or recalled. */
export function useHits(text: string, conversationId: string) {
  const { chat } = useApp();
  const query = useSettled(text.trim());
  const [round, setRound] = useState(0);
  const key = JSON.stringify([query, conversationId, round]);
  const [found, setFound] = useState<SearchResults & { key: string }>();
  const results = found?.key === key ? found : undefined;

  async function loadMore(signal: AbortSignal): Promise<void> {
    const page = await chat.search({ query, conversationId, cursor: results?.nextCursor }, { signal });
    setFound({ key, items: [...(results?.items ?? []), ...page.items], nextCursor: page.nextCursor });
  }
  useLoad(query !== "" && !results && loadMore, [key]);
  useEffect(
    () => chat.on("event", (event) => results?.items.some((hit) => outdates(event, hit)) && setRound(round + 1)),
    [results],
  );
  return { query, results, loadMore };
}
