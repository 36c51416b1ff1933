import type { Registry } from "prom-client";
import { Dependencies, probeOf, providerDependency, type Dependency } from "../../common/dependencies.js";
import type { Outcome } from "./providers/provider.js";

/** Tells `tidings status` whether one provider account takes notifications. */
export class ProviderHealth {
  private readonly dependency: Dependency;

  /** `url` is where its requests go, if they all go to one address. */
  constructor(metrics: Registry, name: string, url?: string) {
    this.dependency = Dependencies.of(metrics).named(providerDependency(name), probeOf(url));
  }

  /** One refused device does not mean that the provider is failing, so any success in a page counts as healthy. */
  record(outcomes: Outcome[]): void {
    if (outcomes.some(({ result }) => result === "sent" || result === "gone")) this.dependency.worked();
    else if (outcomes[0]) this.dependency.failed(outcomes[0].answer);
  }
}
