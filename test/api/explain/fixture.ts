import { readFileSync, writeFileSync } from "node:fs";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { Event } from "../../../proto/gen/tidings/v1/event.js";
import { DeliveryBatch } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import { describeMode, eventually, type Mode, type Setup, type TestServer, useServer } from "../../support/index.js";
import { ApnsReceiver, WebhookReceiver } from "../notifications/receivers.js";

/** The `default` app has no provider. This one has a webhook, and no pause between notifications. */
export const HOOK = { app: "hook" };
/** Has a webhook, and pauses between a conversation's notifications. */
export const BURST = { app: "burst" };
/** Its notifications and its reminders wait longer than any test. */
export const SLOW = { app: "slow" };
/** Has only APNs. */
export const PHONES = { app: "phones" };

export interface Sent {
  conversationId: string;
  seq: number;
  messageId: string;
}

export class Fixture {
  readonly webhook = new WebhookReceiver();
  readonly apns = new ApnsReceiver();
  server!: TestServer;

  setup({ env, apps, nodes }: Setup): Setup {
    return {
      // With one partition, deliveries that are committed together share a batch.
      env: { TIDINGS_PARTITIONS: 1, ...env },
      nodes: { push: 1, ...nodes },
      apps: { hook: {}, burst: {}, slow: {}, phones: {}, ...apps },
      before: async (server) => {
        this.server = server;
        await Promise.all([this.webhook.start(), this.apns.start()]);
        const webhook = { url: this.webhook.url, secret: this.webhook.secret };
        const keyFile = server.scratch.file("key.p8");
        writeFileSync(keyFile, this.apns.keys.privateKey);
        const file = String(server.env.TIDINGS_APPS_FILE);
        const all = JSON.parse(readFileSync(file, "utf8"));
        all.hook.notifications = { webhook, burstMs: 0, passivePlatforms: ["web"] };
        all.burst.notifications = { webhook, burstMs: 10_000, passivePlatforms: ["web"] };
        all.slow.notifications = { webhook, delayMs: 3600_000 };
        all.slow.unreadReminder = { ...webhook, afterMs: 3600_000 };
        all.phones.notifications = { burstMs: 0, apns: { ...this.apns.account, keyFile, url: this.apns.url } };
        writeFileSync(file, JSON.stringify(all));
      },
    };
  }

  /** The backend, acting as a user. */
  as(userId: string, app: { app?: string } = {}) {
    return this.server.admin({ ...app, as: userId });
  }

  /** Waits until each topic's steps have these codes, joined by spaces. Gives the explanation. */
  explains(userId: string, { messageId }: Sent, codes: Record<string, string>, app: { app?: string } = {}) {
    return eventually(async () => {
      const explanation = await this.server.admin(app).call("explain", { userId, messageId });
      expect(codesOf(explanation)).toMatchObject(codes);
      return explanation;
    });
  }

  async register(userId: string, deviceId = "phone"): Promise<string> {
    const token = Buffer.from(`${userId} ${deviceId}`).toString("hex").padEnd(64, "0");
    await this.as(userId, PHONES).call("registerDevice", { provider: "apns", deviceId, token });
    return token;
  }

  /** Makes a stored message older. */
  async age({ messageId }: Sent, ms: number): Promise<void> {
    const [{ payload }] = await this.server.sql(`SELECT payload FROM events WHERE message_id = ${messageId}`);
    const event = decode(Event, Buffer.from(payload));
    const aged = encode(Event, { ...event, sentAt: event.sentAt - ms });
    await this.server.sql(`UPDATE events SET payload = ? WHERE message_id = ${messageId}`, [aged]);
  }

  /** Leaves deliveries in the outbox, as a logic node does that could not publish them. */
  async leaveInOutbox(deliveries: object[], dueAt = 0): Promise<void> {
    const payload = encode(DeliveryBatch, DeliveryBatch.create({ deliveries }));
    await this.server.sql("INSERT INTO outbox (due_at, payload) VALUES (?, ?)", [dueAt, payload]);
  }

  /** Has push fail on a batch with this message, because of another app's delivery in it. */
  async makeDeadLetter({ conversationId, seq }: Sent, userId: string, app = "default"): Promise<void> {
    const broken = { app: "slow", conversationId: "no such id", seq, userIds: [userId] };
    await this.leaveInOutbox([{ app, conversationId, seq, userIds: [userId], notify: true }, broken]);
  }
}

export function codesOf({ steps }: { steps: { topic: string; code: string }[] }): Record<string, string> {
  const codes: Record<string, string> = {};
  for (const { topic, code } of steps) codes[topic] = codes[topic] ? `${codes[topic]} ${code}` : code;
  return codes;
}

export function describeDeliveries(title: string, setup: Setup, suite: (fixture: Fixture, mode: Mode) => void): void {
  for (const mode of ["standalone", "cluster"] as const) {
    describeMode(mode, title, () => {
      const fixture = new Fixture();
      useServer(mode, fixture.setup(setup));
      afterEach(() => expect([...fixture.webhook.faults, ...fixture.apns.faults]).toEqual([]));
      afterAll(() => [fixture.webhook, fixture.apns].forEach((receiver) => receiver.stop()));
      suite(fixture, mode);
    });
  }
}
