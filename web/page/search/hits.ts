import type { Event, SearchHit, SearchResults } from "@tidings/client";
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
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
    // These events may be newer than what the server has read.
    const events: Event[] = [];
    const stopListening = chat.on("event", (event) => events.push(event));
    const request = { query, conversationId, cursor: results?.nextCursor };
    const page = await chat.search(request, { signal }).finally(stopListening);
    if (page.items.some((hit) => events.some((event) => outdates(event, hit)))) return setRound(round + 1);
    setFound({ key, items: [...(results?.items ?? []), ...page.items], nextCursor: page.nextCursor });
  }
  useLoad(query !== "" && !results && loadMore, [key]);
  useLayoutEffect(
    () => chat.on("event", (event) => results?.items.some((hit) => outdates(event, hit)) && setRound(round + 1)),
    [results],
  );
  return { query, results, loadMore };
}
