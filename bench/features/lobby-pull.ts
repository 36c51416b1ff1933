// A lobby at 2,000 messages a second, fetched by few clients and then by many, with a private chat and a room beside it.
import type { Event } from "../../proto/gen/tidings/v1/event.js";
import { Latencies } from "../latencies.js";
import { numberAt, ticks, timeAt } from "../stamp.js";
import { Crowd, numbered } from "./scenes/crowd.js";
import { Fetcher, Fetching } from "./scenes/fetcher.js";
import { type Installation, show, withInstallation } from "./scenes/installation.js";
import { seatBystanders, talk } from "./scenes/talk.js";

const CHECKING_CLIENTS = 20;
const TARGET_P99_MS = 150;
/** With ten times the clients, this leaves room for noise and none for a read per client. */
const TARGET_READS_RATIO = 1.5;
/** The lobby's `created` event. */
const FIRST_SEQ = 1;

async function countSelects(tidings: Installation): Promise<number> {
  return Number((await tidings.sql("SHOW GLOBAL STATUS LIKE 'Com_select'"))[0]!.Value);
}

/** Fills a new lobby. The function that it gives floods it, and resolves when every client has everything. */
async function fillLobby(tidings: Installation, clients: number) {
  const { conversationId } = await tidings.admin("createLobby", {});
  const [crowd, latencies, fetchers] = [new Crowd(tidings), new Latencies(), [] as Fetcher[]];
  const fetching = new Fetching(new URL(`${tidings.tier("logic")[0]!.httpUrl}/v1/lobby/${conversationId}`), crowd.fail);
  const check = ({ seq, message }: Event) => {
    const text = Buffer.from(message!.text);
    if (numberAt(text, 0) !== seq - FIRST_SEQ - 1) crowd.fail(`got the wrong text at seq ${seq}`);
    latencies.record(ticks() - timeAt(text, 0));
  };
  const readerFor = (index: number, token: string) => {
    fetchers[index] = new Fetcher(fetching, token, FIRST_SEQ, index < CHECKING_CLIENTS ? check : undefined);
    return fetchers[index].read;
  };
  await crowd.arrive(numbered("visitor", clients), readerFor, conversationId);
  const sender = await tidings.signIn("sender");

  return async (perSecond: number, seconds: number) => {
    const selectsBefore = await countSelects(tidings);
    await talk(sender, { conversationId }, perSecond, perSecond * seconds);
    await crowd.until("every client had every message", () =>
      fetchers.every(({ seq }) => seq === FIRST_SEQ + perSecond * seconds),
    );
    const selects = (await countSelects(tidings)) - selectsBefore;
    crowd.leave();
    for (const { socket } of fetchers) socket.close();
    console.log(`${clients} clients fetching a lobby at ${perSecond} messages a second`);
    show("fetches", fetching.requests / seconds, "/s");
    show("database reads", selects / seconds, "/s");
    show("sender to checking client, p99", latencies.percentileMs(99), "ms");
    return selects;
  };
}

export const run = ({ small }: { small: boolean }) =>
  withInstallation(small, async (tidings) => {
    const [clients, perSecond, seconds] = small ? [100, 300, 2] : [2000, 2000, 15];
    const [chat, room] = [await seatBystanders(tidings, "private"), await seatBystanders(tidings, "room")];
    const selects = [];
    for (const count of [clients / 10, clients]) {
      const flood = await fillLobby(tidings, count);
      const [read, chatP99, roomP99] = await Promise.all([flood(perSecond, seconds), chat(seconds), room(seconds)]);
      show("private chat beside it, p99", chatP99, "ms", TARGET_P99_MS);
      show("room beside it, p99", roomP99, "ms", TARGET_P99_MS);
      selects.push(read);
    }
    show("database reads with ten times the clients", selects[1]! / selects[0]!, "times", TARGET_READS_RATIO);
  });
