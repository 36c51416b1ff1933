import { createContext, type ComponentChildren } from "preact";
import { useContext } from "preact/hooks";
import type { Call, Method } from "./api.js";
import type { RouteParams, ScreenName } from "./route.js";

/** Each named field of a form, as text. A box that is not ticked is absent. */
export type Values = Partial<Record<string, string>>;

/** What is asked before an action. The title names its target. */
export interface Question {
  title: string;
  text: string;
  /** Fields, or whatever else belongs below the text. */
  content?: ComponentChildren;
  action: string;
  /** It takes nothing from anyone, so its button is not red. */
  isHarmless?: boolean;
  /** It must be typed before the action can be taken. */
  mustType?: string;
  work(values: Values): Promise<unknown>;
  /** Shown when the work has succeeded. */
  done: string;
}

export interface ConsoleContextValue {
  call: Call;
  may: (method: Method) => boolean;
  allApps: boolean;
  params: RouteParams;
  /** These two keep the current app. */
  href: (screen: ScreenName, params?: RouteParams) => string;
  go: (screen: ScreenName, params?: RouteParams) => void;
  ask: (question: Question) => void;
  /** Shows a note, and loads again whatever is on the screen. */
  changed: (note: string) => void;
  /** Counts those changes. */
  revision: number;
}

export const ConsoleContext = createContext<ConsoleContextValue>(undefined as never);
export const useConsole = () => useContext(ConsoleContext);
