// 5,000 clients in a lobby that is calm enough to push.
import { Latencies } from "../latencies.js";
import { numberAt, timeAt } from "../stamp.js";
import { binary } from "../targets/tidings/binary.js";
import type { Packets } from "../targets/tidings/protocol.js";
import { Crowd, numbered, type Reader } from "./scenes/crowd.js";
import { show, withInstallation } from "./scenes/installation.js";
import { talk } from "./scenes/talk.js";

const LOBBY = "lobby:main";
const MESSAGES_PER_SECOND = 50;
const TARGET_P99_MS = 250;

export const run = ({ small }: { small: boolean }) =>
  withInstallation(small, async (tidings) => {
    const [clients, warmUpSeconds, seconds] = small ? [50, 1, 1] : [5000, 3, 15];
    const [crowd, latencies, heard] = [new Crowd(tidings), new Latencies(), new Int32Array(clients)];
    const readerFor = (index: number): Reader => {
      const packets: Packets = {
        answered: () => crowd.fail("got an answer to no call"),
        refused: () => crowd.fail("got a refusal of no call"),
        message(_seq, bytes, at, _length, now) {
          const number = numberAt(bytes, at);
          if (number !== heard[index]!++) crowd.fail(`got message ${number} out of turn`);
          if (number >= warmUpSeconds * MESSAGES_PER_SECOND) latencies.record(now - timeAt(bytes, at));
        },
      };
      return (bytes, start, end, now) => binary.read(bytes, start, end, now, packets);
    };
    await crowd.arrive(numbered("visitor", clients), readerFor, LOBBY);

    const count = MESSAGES_PER_SECOND * (warmUpSeconds + seconds);
    await talk(await tidings.signIn("sender"), { conversationId: LOBBY }, MESSAGES_PER_SECOND, count);
    await crowd.until("every client had every message", () => heard.every((number) => number === count));
    console.log(
      `${clients} clients in a lobby at ${MESSAGES_PER_SECOND} messages a second: each got all ${count}, in order`,
    );
    show("p50", latencies.percentileMs(50), "ms");
    show("p99", latencies.percentileMs(99), "ms", TARGET_P99_MS);
  });
