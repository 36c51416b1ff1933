import { useEffect, useState } from "preact/hooks";

/** The browser's history has one entry for the list, and on top of it one for whichever conversation is open. */
interface Entry {
  userId: string;
  openId: string;
}

/** A message to go to. Each request is a new object, so that the same message can be gone to twice. */
export interface Target {
  seq: number;
}

/** Keeps the open conversation in the browser's history, so that Back leads to the list and a reload stays put. */
export function useRoute(userId: string, firstId: string) {
  const read = () => {
    const entry = history.state as Entry | null;
    return entry?.userId === userId ? entry.openId : undefined;
  };
  const [openId, setOpenId] = useState(() => read() ?? firstId);
  const [target, setTarget] = useState<Target>();

  function open(conversationId: string, seq?: number): void {
    const entry: Entry = { userId, openId: conversationId };
    if (!read()) history.pushState(entry, "");
    else if (conversationId) history.replaceState(entry, "");
    else history.back();
    setOpenId(conversationId);
    setTarget(seq ? { seq } : undefined);
  }

  useEffect(() => {
    if (read() === undefined) {
      history.replaceState({ userId, openId: "" } satisfies Entry, "");
      open(firstId);
    }
    const onPopState = () => {
      setOpenId(read() ?? "");
      setTarget(undefined);
    };
    addEventListener("popstate", onPopState);
    return () => removeEventListener("popstate", onPopState);
  }, []);

  return { openId, target, open };
}
