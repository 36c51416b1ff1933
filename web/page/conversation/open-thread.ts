import type { Conversation } from "@tidings/client";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Target } from "../route.js";

/** Which thread of a conversation is open. Going to a reply opens its thread. */
export function useOpenThread(conversation: Conversation, target: Target | undefined) {
  const [chosenSeq, openThread] = useState(0);
  const targetRootSeq = (target && conversation.messageAt(target.seq)?.threadSeq) ?? 0;
  // The SDK may let go of the reply and fetch it again, which must not reopen a thread that the user has closed.
  const reached = useRef<Target>(undefined);
  useEffect(() => {
    if (!targetRootSeq || reached.current === target) return;
    reached.current = target;
    openThread(targetRootSeq);
  }, [target, targetRootSeq]);
  const isVisible = chosenSeq > 0 && chosenSeq >= (conversation.info?.minSeq ?? 0);
  return {
    thread: isVisible ? conversation.thread(chosenSeq) : undefined,
    replyTarget: targetRootSeq === chosenSeq ? target : undefined,
    openThread,
  };
}
