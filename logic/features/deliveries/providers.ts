import { lastCallOf, providerDependency } from "../../../common/dependencies.js";
import { statusIn } from "../../../common/http/post.js";
import type { ProviderStatus } from "../../../proto/gen/tidings/v1/deliveries.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { query, type Handler } from "../../api/handler.js";
import type { App } from "../../auth/apps.js";
import type { Deps } from "./deps.js";

/** The providers that an app's own settings name. */
export function ownProvidersOf({ notifications: { webhook, apns, fcm, webPush } }: App): string[] {
  const settings = Object.entries({ webhook, apns, fcm, webpush: webPush });
  return settings.filter(([, each]) => each).map(([provider]) => provider);
}

/** The shared webhook is a setting of push, so logic learns of it from the push nodes' reports. */
export async function listProviders({ monitor }: Pick<Deps, "monitor">, app: App): Promise<ProviderStatus[]> {
  const states = await monitor.dependencies();
  const statesOf = (account: string) => states.filter(({ name }) => name === providerDependency(account));
  const statusOf = (provider: string, shared: boolean): ProviderStatus => {
    const last = lastCallOf(statesOf(shared ? provider : `${app.name}.${provider}`));
    if (!last) return { provider, shared, state: "idle", failure: "", at: 0 };
    if (last.cause === undefined) return { provider, shared, state: "working", failure: "", at: last.at };
    // The shared webhook's answer could quote another app's notifications.
    return { provider, shared, state: "failing", failure: shared ? statusIn(last.cause) : last.cause, at: last.at };
  };
  const own = ownProvidersOf(app).map((provider) => statusOf(provider, false));
  const usesShared = !app.notifications.webhook && statesOf("webhook").length > 0;
  return usesShared ? [statusOf("webhook", true), ...own] : own;
}

export const listProvidersHandler = (deps: Deps): Handler =>
  query(["admin/listProviders"], OWN_QUERIES, async (_request, { app }) => ({ items: await listProviders(deps, app) }));
