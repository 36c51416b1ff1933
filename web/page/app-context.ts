import type { Message, Tidings } from "@tidings/client";
import { createContext } from "preact";
import { useContext } from "preact/hooks";

/** Something to ask the user before doing what cannot be undone. */
export interface Question {
  title: string;
  text: string;
  /** The label of the button that does it. */
  action: string;
  work: () => unknown;
}

/** What every part of the signed-in page can reach. */
export interface AppContextValue {
  chat: Tidings;
  /** Shows a conversation, or with "" none. With `seq`, it goes to that message. */
  open: (conversationId: string, seq?: number) => void;
  /** Asks where to forward a message. */
  forward: (message: Message) => void;
  confirm: (question: Question) => void;
}

export const AppContext = createContext<AppContextValue | undefined>(undefined);
export const useApp = () => useContext(AppContext)!;
