// Look-up: how the backend finds a user or a conversation, and what a user has.
import { checkId } from "../../../common/ids.js";
import { ListConversationsRequest } from "../../../proto/gen/tidings/v1/conversations.js";
import { OWN_QUERIES } from "../../api/costs.js";
import type { Feature } from "../../api/feature.js";
import { query, relay, type Handler } from "../../api/handler.js";
import type { Deps } from "./deps.js";
import { findConversationsHandler } from "./find-conversations.js";
import { findUsersHandler } from "./find-users.js";

const userHandlers = ({ database, router }: Deps): Handler[] => [
  relay(["admin/listUserConversations"], ({ userId, cursor, limit }, { app }) => {
    const request = ListConversationsRequest.create({ cursor, limit, includeHidden: true });
    const asUser = { app: app.name, userId: checkId("userId", userId), viaApiKey: true };
    return router.call("chat/listConversations", request, asUser);
  }),

  query(["admin/listDevices"], OWN_QUERIES, async ({ userId }, caller) => ({
    items: await database.reads
      .selectFrom("devices")
      .select(["device_id as deviceId", "provider", "environment", "registered_at as registeredAt"])
      .where("user", "=", caller.userNamed("userId", userId))
      .orderBy("registered_at", "desc")
      .execute(),
  })),
];

export const lookupFeature = {
  create: (deps: Deps) => ({
    handlers: [findUsersHandler(deps), findConversationsHandler(deps), ...userHandlers(deps)],
  }),
} satisfies Feature;
