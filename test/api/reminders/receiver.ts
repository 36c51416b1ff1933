import { Webhook } from "standardwebhooks";
import { WebhookReceiver } from "../notifications/receivers.js";

export class ReminderReceiver extends WebhookReceiver {
  protected override read(_path: string, headers: any, body: Buffer): [string, any][] {
    expect(body.length).toBeLessThan(100_000);
    const { reminders } = new Webhook(this.secret).verify(body.toString(), headers) as any;
    return reminders.map((each: any) => [each.userId, each]);
  }
}
