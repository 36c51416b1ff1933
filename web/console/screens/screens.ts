import type { FunctionComponent } from "preact";
import type { Method } from "../base/api.js";
import type { RouteParams, ScreenName } from "../base/route.js";
import { Audit } from "./audit/audit.js";
import { Conversations } from "./conversations/conversations.js";
import { Deliveries } from "./deliveries/deliveries.js";
import { Overview } from "./overview/overview.js";
import { Reports } from "./reports/reports.js";
import { Users } from "./users/users.js";
import { Words } from "./words/words.js";

export interface Screen {
  name: ScreenName;
  title: string;
  /** An SVG path. */
  icon: string;
  /** A role that may not call this does not get the screen. */
  needs: Method;
  /** The screen starts afresh when this changes. */
  subjectIn?: (params: RouteParams) => string | undefined;
  Component: FunctionComponent;
}

export const SCREENS: Screen[] = [
  { name: "overview", title: "Overview", icon: "M3 12h4l3-7 4 14 3-7h4", needs: "getTraffic", Component: Overview },
  {
    name: "users",
    title: "Users",
    icon: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4.5 20a7.5 5 0 0 1 15 0",
    needs: "findUsers",
    subjectIn: ({ user }) => user,
    Component: Users,
  },
  {
    name: "conversations",
    title: "Conversations",
    icon: "M6 5h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H9l-5 3V7a2 2 0 0 1 2-2zM8.5 9.5h7M8.5 12.5h4",
    needs: "findConversations",
    subjectIn: ({ id }) => id,
    Component: Conversations,
  },
  { name: "reports", title: "Reports", icon: "M5 21V4h13l-3 4.5 3 4.5H5", needs: "listReports", Component: Reports },
  { name: "words", title: "Word list", icon: "M4 5h16l-6 8v6l-4-2v-4z", needs: "getWordFilter", Component: Words },
  {
    name: "deliveries",
    title: "Deliveries",
    icon: "M20 4L4 11l6 3 3 6zM10 14L20 4",
    needs: "explain",
    Component: Deliveries,
  },
  {
    name: "audit",
    title: "Audit",
    icon: "M12 3l7 3v6q0 6-7 9-7-3-7-9V6zM9 12l2 2 4-4",
    needs: "listAudit",
    Component: Audit,
  },
];
