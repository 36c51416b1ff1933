// What a process has seen of the outside services that it calls. `tidings status` and the metrics show it.
import { Gauge, type Registry } from "prom-client";
import { shortenToBytes } from "./shorten.js";

const METRIC = "tidings_dependency_failing";
/** The last call's result is forgotten after this long, since it no longer says anything about the service. */
const FORGET_MS = 10 * 60_000;
const MAX_CAUSE_BYTES = 200;

/** A harmless way to try a service without waiting for a real call: connect to an origin, or fetch a key set. */
export type Probe = { origin: string } | { jwksUrl: string };

export interface DependencyState {
  /** Such as `before-send hook of app shop`. */
  name: string;
  probe?: Probe;
  /** The last call, with its cause if it failed. */
  last?: { at: number; cause?: string };
}

/** `states` has one service's state from each node. Only the newest call counts, since the others may be out of date. */
export const lastCallOf = (states: DependencyState[]) =>
  states.flatMap((state) => state.last ?? []).sort((a, b) => b.at - a.at)[0];

/** `account` is such as `shop.apns`, or `webhook` for the one that apps share. */
export const providerDependency = (account: string) => `notification provider ${account}`;

export const causeOf = (error: unknown) =>
  error instanceof Error ? error.message || String((error as NodeJS.ErrnoException).code) : String(error);

export class Dependency {
  private last?: { at: number; elapsed: number; cause?: string };

  constructor(
    private readonly name: string,
    private readonly probe: Probe | undefined,
    private readonly changed: () => void,
  ) {}

  get state(): DependencyState {
    const { name, probe, last } = this;
    const isRecent = last && performance.now() - last.elapsed < FORGET_MS;
    return { name, probe, last: isRecent ? { at: last.at, cause: last.cause } : undefined };
  }

  worked(): void {
    this.record(undefined);
  }

  failed(error: unknown): void {
    this.record(shortenToBytes(causeOf(error), MAX_CAUSE_BYTES));
  }

  /** Passes a call through, and records how it ended. */
  async watch<T>(call: Promise<T>): Promise<T> {
    try {
      const result = await call;
      this.worked();
      return result;
    } catch (error) {
      this.failed(error);
      throw error;
    }
  }

  private record(cause: string | undefined): void {
    const wasFailing = this.last?.cause !== undefined;
    const isFailing = cause !== undefined;
    const hasChanged = !this.last || wasFailing !== isFailing;
    this.last = { at: Date.now(), elapsed: performance.now(), cause };
    if (hasChanged) this.changed();
  }
}

/** All of a process's dependencies. It is a metric, so that any code with the registry can find it and report to it. */
export class Dependencies extends Gauge<"dependency"> {
  onChange: () => void = () => undefined;
  private readonly byName = new Map<string, Dependency>();

  static of(metrics: Registry): Dependencies {
    return (metrics.getSingleMetric(METRIC) as Dependencies | undefined) ?? new Dependencies(metrics);
  }

  private constructor(metrics: Registry) {
    super({
      name: METRIC,
      help: "1 while this process's last call to an outside service has failed.",
      labelNames: ["dependency"],
      registers: [metrics],
      collect: () => {
        for (const { name, last } of this.states) this.set({ dependency: name }, Number(last?.cause !== undefined));
      },
    });
  }

  get states(): DependencyState[] {
    return [...this.byName.values()].map(({ state }) => state);
  }

  /** Returns the same object for the same name. */
  named(name: string, probe?: Probe): Dependency {
    let dependency = this.byName.get(name);
    if (!dependency) {
      dependency = new Dependency(name, probe, () => this.onChange());
      this.byName.set(name, dependency);
      this.onChange();
    }
    return dependency;
  }
}

/** Only the origin is kept, since the rest of a webhook's URL may be a secret. */
export const probeOf = (url: string | undefined): Probe | undefined =>
  url ? { origin: new URL(url).origin } : undefined;
