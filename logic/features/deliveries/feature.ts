// What an operator needs to keep deliveries going: the providers' health, a test notification, and the dead letters.
import type { Feature } from "../../api/feature.js";
import { deadLetterHandlers } from "./dead-letters.js";
import type { Deps } from "./deps.js";
import { listProvidersHandler } from "./providers.js";
import { testHandlers } from "./test-notification.js";

export const deliveriesFeature = {
  create: (deps: Deps) => ({
    handlers: [listProvidersHandler(deps), ...testHandlers(deps), ...deadLetterHandlers(deps)],
  }),
} satisfies Feature;
