import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { ROOT } from "../../stack/node.js";
import { waitForDirectPath } from "../support/direct-path.js";
import { RecordingProxy } from "../support/recording-proxy.js";
import { describeCluster, range, seqs, until, type SocketClient, type TestServer } from "../support/index.js";

const ROUNDS = 2400;
const AT_ONCE = 100;
/** Longer than a message takes to reach push, even on a busy machine. */
const PUB_SUB_DELAY_MS = 400;

/** Loaded before the server. The fence then sends no marker, and waits for none. */
const WITHOUT_FENCE = `data:text/javascript,${encodeURIComponent(`
  import { PresenceSubscriber } from "${pathToFileURL(`${ROOT}dist/push/online-cache/presence-subscriber.js`).href}";
  PresenceSubscriber.prototype.sendMarker = () => Promise.resolve([]);`)}`;

/** A user logs in and catches up while messages are sent to them. Gives how many they got neither live nor by catching up. */
async function round(server: TestServer, sender: SocketClient, n: number, hasFence: boolean): Promise<number> {
  const userId = `reader-${n}`;
  // From this message the `lru` cache learns that they are offline.
  const { conversationId } = await sender.send(userId, "before");
  await sleep(2 * PUB_SUB_DELAY_MS);
  const reader = await server.open();
  const [, synced] = await Promise.all([
    sleep(n % 10).then(() => sender.send(userId, "during the login")),
    reader.call("hello", { token: server.token(userId) }).then(async () => {
      const racing = sleep(n % 7).then(() => sender.send(userId, "during the sync"));
      const history = await reader.history(conversationId);
      return racing.then(() => history);
    }),
  ]);
  const last = await sender.send(userId, "after the sync");
  // A conversation's events arrive in order, so once a later one is here, what is missing will not come.
  await until("a later message to arrive live", async () => {
    if (reader.events().some(({ seq }) => seq >= last.seq)) return true;
    // With the fence the last one itself must come. More would only lengthen a queue that the delay has slowed.
    if (hasFence) return false;
    await sleep(2 * PUB_SUB_DELAY_MS);
    await sender.send(userId, "later");
  });
  await reader.close();
  if (hasFence) expect(seqs(reader.events())).toEqual([...new Set(seqs(reader.events()))].sort((a, b) => a - b));
  const got = new Set(seqs([...synced, ...reader.events()]));
  return range(1, last.seq).filter((seq) => !got.has(seq)).length;
}

function describeRace(cacheMode: string, hasFence: boolean): void {
  const proxy = new RecordingProxy();
  const setup = {
    env: { TIDINGS_ONLINE_CACHE: cacheMode },
    nodeArgs: (name: string) => (!hasFence && name.startsWith("push") ? ["--import", WITHOUT_FENCE] : []),
    async before(server: TestServer) {
      const url = await proxy.placeBefore(String(server.env.TIDINGS_REDIS_URL));
      await server.prepare();
      for (const push of server.tier("push")) push.env.TIDINGS_REDIS_URL = url;
    },
  };

  describeCluster(
    `the login race, with the ${cacheMode} cache and ${hasFence ? "the" : "no"} fence`,
    setup,
    (server) => {
      afterAll(() => proxy.close());
      const rounds = hasFence ? ROUNDS : ROUNDS / 10;

      test(`in ${rounds} rounds, ${hasFence ? "no message is" : "messages are"} missed`, async () => {
        await waitForDirectPath(server);
        proxy.pubSubDelayMs = PUB_SUB_DELAY_MS;
        let [started, missed] = [0, 0];
        await Promise.all(
          range(1, AT_ONCE).map(async (lane) => {
            const sender = await server.connect(`sender-${lane}`);
            while (started < rounds) {
              const lost = await round(server, sender, started++, hasFence);
              missed += lost;
            }
          }),
        );
        process.stdout.write(
          `login race, ${cacheMode}, ${hasFence ? "" : "no "}fence: ${missed} missed in ${rounds} rounds\n`,
        );
        // A push node that does not trust its cache sends everything everywhere, and could miss nothing.
        const hits = server.tier("push").map((push) => push.metric("tidings_push_online_lookups_total", "hit"));
        expect((await Promise.all(hits)).reduce((sum, each) => sum + each)).toBeGreaterThan(3 * rounds);
        if (hasFence) expect(missed).toBe(0);
        else expect(missed).toBeGreaterThan(0);
      });
    },
  );
}

for (const cacheMode of ["lru", "full"]) for (const hasFence of [true, false]) describeRace(cacheMode, hasFence);
