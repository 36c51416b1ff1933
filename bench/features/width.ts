// Sends of other shapes than the main workloads have: uneven activity, offline recipients, and every size of text and group.
import { setTimeout as sleep } from "node:timers/promises";
import { chunks } from "../../common/collections.js";
import type { SendRequest } from "../../proto/gen/tidings/v1/messages.js";
import type { BareSocket } from "../bare-socket.js";
import { cpuSpentOn } from "../cpu.js";
import { figure, totalCpuUs } from "../report.js";
import { binary } from "../targets/tidings/binary.js";
import type { Packets } from "../targets/tidings/protocol.js";
import { ClientPool, numbered } from "./support/client-pool.js";
import { withInstallation, type Installation } from "./support/installation.js";
import { anyOf, zipfOf } from "./support/random.js";

/** 10 bytes of UTF-8. */
const PHRASE = "你好😀";
const USUAL_TEXT = PHRASE.repeat(13);
const OFFLINE_USERS = 100_000;
const MAX_MESSAGES_IN_FLIGHT = 2000;
const MAX_BYTES_IN_FLIGHT = 16 << 20;
const MIN_MESSAGES_IN_FLIGHT = 50;

interface Shape {
  text: string;
  /** How many online users get each message. */
  audience: number;
  next(): [sender: number, address: Partial<SendRequest>];
}

/** Users who are online, and keep as many messages of some shape in flight as the server answers and delivers. */
class Senders implements Packets {
  private readonly pool: ClientPool;
  private sockets: BareSocket[] = [];
  private shape: Shape | undefined;
  private textBytes = 0;
  private counts = { sent: 0, answered: 0, heard: 0 };
  private lastClientId = 0;

  constructor(
    private readonly tidings: Installation,
    readonly userIds: string[],
  ) {
    this.pool = new ClientPool(tidings);
  }

  async signInUsers(): Promise<void> {
    this.sockets = await this.pool.signInUsers(this.userIds, () => (bytes, start, end, now) => {
      binary.read(bytes, start, end, now, this);
      this.fill();
    });
  }

  answered(): void {
    this.counts.answered++;
  }

  refused(failure: unknown): void {
    this.pool.fail(`was refused: ${JSON.stringify(failure)}`);
  }

  message(_seq: number, _bytes: Uint8Array, _at: number, length: number): void {
    if (length !== this.textBytes) this.pool.fail(`got a text of ${length} bytes`);
    this.counts.heard++;
  }

  async measure(title: string, seconds: number, shape: Shape): Promise<void> {
    const counts = { sent: 0, answered: 0, heard: 0 };
    this.counts = counts;
    this.shape = shape;
    this.textBytes = Buffer.byteLength(shape.text);
    this.fill();
    await sleep(seconds * 500);
    const measured = await cpuSpentOn(async () => {
      const before = this.finished(shape);
      await sleep(seconds * 1000);
      return this.finished(shape) - before;
    }, this.tidings.processes);
    this.shape = undefined;
    const isDone = () => counts.answered === counts.sent && counts.heard === counts.sent * shape.audience;
    await this.pool.until("every message was answered, and heard once by each of its audience", isDone);
    const rate = `${figure(measured.perSecond)} messages/s`;
    console.log(`  ${title.padEnd(46)}${rate.padEnd(22)}${figure(totalCpuUs(measured))} µs of server CPU each`);
  }

  private finished({ audience }: Shape): number {
    const { answered, heard } = this.counts;
    return audience > 0 ? Math.min(answered, heard / audience) : answered;
  }

  private fill(): void {
    const { shape, counts } = this;
    if (!shape) return;
    const fitting = MAX_BYTES_IN_FLIGHT / (this.textBytes * shape.audience);
    const window = Math.max(MIN_MESSAGES_IN_FLIGHT, Math.min(MAX_MESSAGES_IN_FLIGHT, fitting));
    for (; counts.sent - this.finished(shape) < window; counts.sent++) {
      const [sender, address] = shape.next();
      this.sockets[sender]!.write(binary.send({ ...address, clientId: `c${++this.lastClientId}`, text: shape.text }));
    }
  }
}

async function groupsOf(tidings: Installation, online: string[], size: number): Promise<Shape> {
  const absent = numbered("absent", Math.max(0, size - online.length));
  const groups: string[] = [];
  for (const present of chunks(online, size)) {
    const [memberIds, ...others] = chunks([...present, ...absent], 1000);
    const { conversationId } = await tidings.admin("createGroup", { memberIds });
    for (const userIds of others) await tidings.admin("addMembers", { conversationId, userIds });
    groups.push(conversationId);
  }
  return {
    text: USUAL_TEXT,
    audience: Math.min(size, online.length),
    next() {
      const sender = anyOf(online.length);
      return [sender, { conversationId: groups[Math.floor(sender / size)] }];
    },
  };
}

export const run = ({ small }: { small: boolean }) =>
  withInstallation(small, async (tidings) => {
    const users = small ? 30 : 3000;
    const seconds = small ? 0.3 : 4;
    const senders = new Senders(tidings, numbered("user", users));
    const { userIds } = senders;
    await senders.signInUsers();
    console.log(`width: ${users} users online, who do not acknowledge`);
    const inPrivate = (text: string, sender: () => number, distance: () => number): Shape => ({
      text,
      audience: 1,
      next() {
        const from = sender();
        return [from, { to: userIds[(from + distance()) % users] }];
      },
    });
    const evenly = (text: string) =>
      inPrivate(
        text,
        () => anyOf(users),
        () => 1,
      );

    await senders.measure("warming up", seconds, evenly(USUAL_TEXT));
    for (const phrases of [1, 32, 327, 3276])
      await senders.measure(
        `private, ${phrases * 10} bytes of Chinese and emoji`,
        seconds,
        evenly(PHRASE.repeat(phrases)),
      );
    const zipf = inPrivate(
      USUAL_TEXT,
      () => zipfOf(users),
      () => 1 + zipfOf(users - 1),
    );
    await senders.measure("private, senders and peers by Zipf's law", seconds, zipf);
    await senders.measure("private, first messages to offline users", seconds, {
      text: USUAL_TEXT,
      audience: 0,
      next: () => [anyOf(users), { to: `absent-${anyOf(OFFLINE_USERS)}` }],
    });
    for (const size of small ? [3, 300] : [3, 30, 300, 3000, 10_000, 100_000]) {
      const title = `groups of ${size}, ${Math.min(size, users)} online`;
      await senders.measure(title, seconds, await groupsOf(tidings, userIds, size));
    }
  });
