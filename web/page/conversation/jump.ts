import type { Conversation } from "@tidings/client";
import { useEffect, useState } from "preact/hooks";
import { useLoad } from "../controls/loading.js";
import type { Target } from "../route.js";

/** Loads the messages around a target. Returns whether that is still under way. */
export function useJump(conversation: Conversation, target: Target | undefined): boolean {
  const [loaded, setLoaded] = useState<Target>();
  const load = (signal: AbortSignal) =>
    conversation.loadAround(target!.seq, { signal }).finally(() => signal.aborted || setLoaded(target));
  useLoad(target !== undefined && load, [target]);
  useEffect(() => () => conversation.showNewest(), []);
  return target !== undefined && target !== loaded;
}
