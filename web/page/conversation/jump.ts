import { type Conversation, isRetryable, TidingsError } from "@tidings/client";
import { useEffect, useState } from "preact/hooks";
import { useLoad } from "../controls/loading.js";
import type { Target } from "../route.js";

/** Loads the messages around a target. Returns whether that is still under way. */
export function useJump(conversation: Conversation, target: Target | undefined): boolean {
  const [loaded, setLoaded] = useState<Target>();
  async function load(signal: AbortSignal): Promise<void> {
    try {
      await conversation.loadAround(target!.seq, { signal });
      setLoaded(target);
    } catch (error) {
      // After a failure that may pass, the jump is tried again, so it is still under way.
      const mayPass = error instanceof TidingsError && isRetryable(error);
      if (!mayPass && !signal.aborted) setLoaded(target);
      throw error;
    }
  }
  useLoad(target !== undefined && load, [target]);
  useEffect(() => () => conversation.showNewest(), []);
  return target !== undefined && target !== loaded;
}
