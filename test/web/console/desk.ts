// An operator at the console, and what the suites of console.test.ts share.
import type { Locator } from "playwright-core";
import type { WebhookReceiver } from "../../api/notifications/receivers.js";
import { encode, type TestServer, until } from "../../support/index.js";
import { Tab, useTabs } from "../tabs.js";

/** It would run, load a picture or break the page's own markup, if it were ever taken for HTML. */
export const HOSTILE = `<img src=x onerror=alert(1)>"'</p>&amp;`;

export class Desk extends Tab {
  /** The `Admin` methods that the page has called, in order. */
  readonly calls: string[] = [];

  constructor(
    tab: Tab,
    readonly name: string,
  ) {
    super(tab.page);
    this.page.on("request", (request) =>
      this.calls.push(...(/\/v1\/admin\/(\w+)/.exec(request.url())?.slice(1) ?? [])),
    );
  }

  /** Goes to a screen by its address, in the same page. */
  async visit(screen: string, params: Record<string, string | number> = {}): Promise<void> {
    const query = new URLSearchParams(Object.entries(params).map(([name, value]) => [name, String(value)]));
    await this.page.evaluate((hash) => (location.hash = hash), `${screen}?${query.toString()}`);
  }

  link(name: string, within: Locator = this.page.locator("body")) {
    return within.getByRole("link", { name, exact: true });
  }

  card(name: string) {
    return this.page.getByRole("region", { name, exact: true });
  }

  /** The row of a table or a list that holds `text`. */
  line(card: string, text: string) {
    return this.card(card).locator("tbody tr, li", { hasText: text });
  }

  sees(text: string | RegExp, within: Locator = this.page.locator("main")): Promise<void> {
    return within.getByText(text).first().waitFor();
  }

  async search(label: string, text: string): Promise<void> {
    await this.page.getByRole("searchbox", { name: label }).fill(text);
    await this.page.keyboard.press("Enter");
  }

  /** Answers the open question with a double click, after checking that it names `target`. */
  async agree(action: string, target: string): Promise<void> {
    expect(await this.dialog.getByRole("heading").textContent()).toContain(target);
    await this.dialog.getByRole("button", { name: action, exact: true }).dblclick();
    await this.dialog.waitFor({ state: "detached" });
  }

  timesCalled(method: string): number {
    return this.calls.filter((each) => each === method).length;
  }

  /** Waits until nothing on the screen is loading. */
  async settle(): Promise<void> {
    await this.page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
    await this.page.waitForFunction(() => !document.querySelector(".loading"));
  }
}

export function useDesks(server: TestServer, receiver: WebhookReceiver) {
  const tabs = useTabs(server);

  /** Signs a new operator in, by a link from the backend. */
  async function signIn(role = "admin", app?: string): Promise<Desk> {
    const [name] = server.users(role);
    const { url } = await server.admin({ app }).call("createConsoleLink", { name, role });
    const desk = new Desk(await tabs.open({ url }), name);
    await desk.page.getByRole("heading", { name: "Overview" }).waitFor();
    return desk;
  }

  return { server, receiver, tabs, signIn };
}

export type Office = ReturnType<typeof useDesks>;

/** Has push fail on a batch with this event, because of a broken delivery beside it. */
export async function makeDeadLetter(server: TestServer, app: string, { conversationId, seq }: any, userId: string) {
  const delivery = { app, conversationId, seq, userIds: [userId] };
  const deliveries = [delivery, { ...delivery, app: "followed", conversationId: "no such id" }];
  const payload = encode("tidings.internal.v1.DeliveryBatch", { deliveries });
  await server.sql("INSERT INTO outbox (due_at, payload) VALUES (0, ?)", [payload]);
  await until("the dead letter", async () =>
    JSON.stringify(await server.admin({ app }).call("listDeadLetters")).includes(`"seq":${seq}`),
  );
}
