import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { hashOf } from "../../../common/cluster/rendezvous.js";
import {
  type CacheMode,
  describeMode,
  type Mode,
  range,
  type Setup,
  type TestServer,
  useServer,
} from "../../support/index.js";
import { ApnsReceiver, FcmReceiver, WebhookReceiver, WebPushReceiver } from "./receivers.js";

export const DEVICE_PROVIDERS = ["apns", "fcm", "webpush"] as const;
export type DeviceProvider = (typeof DEVICE_PROVIDERS)[number];

/** Tests make their changes within it, also on a machine that stalls. */
export const DELAY_MS = 6000;
const PARTITIONS = 2;

/** Has no pause between notifications, so each message shows by itself. */
export const PROMPT = { app: "prompt" };
/** Like `prompt`, with every device provider, and with a webhook of its own. */
export const PHONES = { app: "phones" };
/** Has FCM, with notification messages for Android. */
export const TRAY = { app: "tray" };
export const DELAYED = { app: "delayed" };

/** The providers, and an installation that uses them. Its `default` app has no settings at all. */
export class Fixture {
  readonly webhook = new WebhookReceiver();
  readonly ownWebhook = new WebhookReceiver();
  readonly apns = new ApnsReceiver();
  readonly sandbox = new ApnsReceiver(this.apns.keys);
  readonly fcm = new FcmReceiver();
  readonly webpush = new WebPushReceiver();
  server!: TestServer;
  private readonly receivers = [this.webhook, this.ownWebhook, this.apns, this.sandbox, this.fcm, this.webpush];

  get webhookEnv() {
    return { TIDINGS_NOTIFY_WEBHOOK_URL: `${this.webhook.url}/hook`, TIDINGS_WEBHOOK_SECRET: this.webhook.secret };
  }

  setup(cache: CacheMode, env: Setup["env"] = {}): Setup {
    return {
      env: { TIDINGS_ONLINE_CACHE: cache, TIDINGS_PARTITIONS: PARTITIONS, TIDINGS_LEASE_MS: 4000, ...env },
      nodes: { logic: 1 },
      apps: {
        prompt: { notifications: { burstMs: 0 } },
        delayed: { notifications: { burstMs: 0, delayMs: DELAY_MS } },
        phones: {},
        tray: {},
      },
      before: async (server) => {
        this.server = server;
        await Promise.all(this.receivers.map((receiver) => receiver.start()));
        const providers = this.providerSettings();
        this.changeApp("phones", providers);
        this.changeApp("tray", { fcm: { ...providers.fcm, dataOnly: false } });
        await server.prepare();
        for (const { env } of server.tier("push")) Object.assign(env, this.webhookEnv);
      },
    };
  }

  /** Call it inside the `describe`. */
  watch(): void {
    afterEach(() => expect(this.receivers.flatMap(({ faults }) => faults.splice(0))).toEqual([]));
    afterAll(() => this.receivers.forEach((receiver) => receiver.stop()));
  }

  changeApp(app: string, notifications: object): void {
    const file = String(this.server.env.TIDINGS_APPS_FILE);
    const apps = JSON.parse(readFileSync(file, "utf8"));
    writeFileSync(file, JSON.stringify({ ...apps, [app]: { ...apps[app], notifications } }));
  }

  /** A new device's token, with the rest of what `registerDevice` takes. */
  device(provider: DeviceProvider, deviceId: string = provider) {
    const token = randomBytes(32).toString("hex");
    return { provider, deviceId, token, ...(provider === "webpush" && this.webpush.subscribe()) };
  }

  /** Registers a new device of a user in the `phones` app, and gives its token. */
  async register(userId: string, provider: DeviceProvider, deviceId?: string): Promise<string> {
    const device = this.device(provider, deviceId);
    await this.server.http(userId, PHONES).call("registerDevice", device);
    return device.token;
  }

  /** Sends a notification down every queue of one provider and waits for it, so that whatever was ahead has shown. */
  async flush(provider: DeviceProvider | "webhook" = "webhook"): Promise<void> {
    const [last] = this.server.users("last");
    const to = provider === "webhook" ? last : await this.register(last, provider);
    const senders = range(0, 99).map((number) => `a${number}`);
    for (const partition of range(0, PARTITIONS - 1)) {
      const sender = senders.find((each) => hashOf(`private:${each}:${last}`) % PARTITIONS === partition)!;
      await this.server.http(sender, provider === "webhook" ? PROMPT : PHONES).send(last, "last");
    }
    await this[provider].nth(to, PARTITIONS - 1);
  }

  async metric(name: string, label?: string): Promise<number> {
    const nodes = this.server.tier("push").filter(({ running }) => running);
    return (await Promise.all(nodes.map((node) => node.metric(name, label)))).reduce((a, b) => a + b);
  }

  private providerSettings() {
    const { apns, fcm, webpush, ownWebhook, server } = this;
    const [keyFile, serviceAccountFile] = [server.scratch.file("key.p8"), server.scratch.file("account.json")];
    // As an editor on Windows would save them.
    writeFileSync(keyFile, `\uFEFF${apns.keys.privateKey.replaceAll("\n", "\r\n")}\r\n`);
    writeFileSync(serviceAccountFile, `\uFEFF${JSON.stringify(fcm.serviceAccount)}\r\n`);
    return {
      burstMs: 0,
      webhook: { url: ownWebhook.url, secret: ownWebhook.secret },
      apns: { ...apns.account, keyFile, url: apns.url, sandboxUrl: this.sandbox.url },
      fcm: { serviceAccountFile, url: fcm.url },
      webPush: { subject: "mailto:ops@example.com", privateKey: webpush.vapid.d, origins: [webpush.url] },
    };
  }
}

/** Runs `suite` once for each mode and each of the cache modes that `runs` lists for it. */
export function describeNotifications(
  title: string,
  runs: Partial<Record<Mode, CacheMode[]>>,
  suite: (fixture: Fixture, cacheMode: CacheMode) => void,
  env?: Setup["env"],
): void {
  for (const mode of ["standalone", "cluster"] as const) {
    for (const cacheMode of runs[mode] ?? []) {
      describeMode(mode, `${title}, with the ${cacheMode} cache`, () => {
        const fixture = new Fixture();
        useServer(mode, fixture.setup(cacheMode, env));
        fixture.watch();
        suite(fixture, cacheMode);
      });
    }
  }
}
