// Overview: the whole installation's traffic and problems. They come from the process, which knows the services.
import type { Feature } from "../../api/feature.js";
import { relay } from "../../api/handler.js";
import type { Core } from "../../core/core.js";

export const overviewFeature = {
  create: ({ monitor }: Pick<Core, "monitor">) => ({
    // These take no turn, so that they answer when the queues are full.
    handlers: [
      relay(["admin/getTraffic"], ({ after }) => monitor.traffic(after)),

      relay(["admin/getHealth"], async (_request, { app, allApps }) => {
        const { problems, checkedAt } = await monitor.health();
        return { problems: problems.filter((each) => allApps || !each.app || each.app === app.name), checkedAt };
      }),
    ],
  }),
} satisfies Feature;
