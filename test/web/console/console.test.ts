// The suites share one server and one browser, so they are declared from here.
import { WebhookReceiver } from "../../api/notifications/receivers.js";
import { useAttachmentsFolder } from "../../support/content.js";
import { describeBothModes, type Setup } from "../../support/index.js";
import { testAccess } from "./access.js";
import { useDesks } from "./desk.js";
import { testEveryScreen } from "./every-screen.js";
import { testModerating } from "./moderating.js";
import { testOperating } from "./operating.js";

const receiver = new WebhookReceiver();
beforeAll(() => receiver.start());
afterAll(() => receiver.stop());

const setup: Setup = {
  apps: { default: { notifications: { burstMs: 0 } }, empty: {}, followed: { feedStream: true }, hostile: {} },
  nodes: { push: 1 },
  env: { TIDINGS_PARTITIONS: 1 },
  before(server) {
    // Both modes have the same user ids, and share this receiver.
    receiver.arrivals.length = 0;
    useAttachmentsFolder(server);
    Object.assign(server.env, { TIDINGS_NOTIFY_WEBHOOK_URL: receiver.url, TIDINGS_WEBHOOK_SECRET: receiver.secret });
  },
};

describeBothModes("the console", setup, (server, mode) => {
  const office = useDesks(server, receiver);
  testAccess(office);
  testModerating(office);
  testOperating(office);
  // How a screen looks does not depend on the kind of server.
  if (mode === "standalone") testEveryScreen(office);
});
