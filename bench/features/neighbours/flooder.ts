// The hostile users, in a process of their own, so that their work does not delay the bystander's clock.
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { constants, setPriority } from "node:os";
import { WebSocket } from "ws";
import { CASES, type Scene } from "./cases.js";

/** Each user keeps this many calls unanswered, and ignores every refusal. */
const WINDOW = 100;
/** Less than the server lets wait for a connection, so that the flood is of calls and not of the socket's buffer. */
const MAX_UNSENT_BYTES = 1 << 20;
/** Every second user leaves no more than this unanswered. The others may be disconnected, and then cost little. */
const CAREFUL_BYTES = 1 << 20;
/** Reading a whole page would cost this process what it costs the server, and they share the cores. */
const ANSWER_HEAD_BYTES = 400;

export interface Flood {
  wsUrl: string;
  method: string;
  scenes: Scene[];
}

/** How many calls of the flood's own method ended in each way: `accepted`, or a refusal's reason. */
export type Outcomes = Record<string, number>;

class Flooder {
  readonly outcomes: Outcomes = {};
  isStopped = false;
  private readonly sockets = new Set<WebSocket>();

  constructor(private readonly flood: Flood) {}

  /** Connects again whenever the server closes the connection. */
  async run(scene: Scene, maxBytes: number): Promise<void> {
    const counter = { calls: 0 };
    while (!this.isStopped) {
      const socket = new WebSocket(this.flood.wsUrl);
      this.sockets.add(socket);
      socket.on("error", () => undefined).on("open", () => this.serve(socket, scene, counter, maxBytes));
      await once(socket, "close").catch(() => undefined);
      this.sockets.delete(socket);
    }
  }

  stop(): void {
    this.isStopped = true;
    for (const socket of this.sockets) socket.terminate();
  }

  private serve(socket: WebSocket, scene: Scene, counter: { calls: number }, maxBytes: number): void {
    const unanswered = new Map<number, { method: string; bytes: number }>();
    let unansweredBytes = 0;
    let lastId = 0;
    const send = (method: string, params: object) => {
      const frame = JSON.stringify({ jsonrpc: "2.0", id: ++lastId, method, params });
      unanswered.set(lastId, { method, bytes: frame.length });
      unansweredBytes += frame.length;
      socket.send(frame);
    };
    send("hello", { token: scene.token });

    socket.on("message", (data: Buffer) => {
      const head = data.toString("utf8", 0, ANSWER_HEAD_BYTES);
      const id = Number(/^\{"jsonrpc":"2.0","id":(\d+)/.exec(head)?.[1]);
      const call = unanswered.get(id);
      if (!call) return;
      const { method, bytes } = call;
      unanswered.delete(id);
      unansweredBytes -= bytes;
      const outcome = head.includes(',"error":{') ? (/"reason":"(\w+)"/.exec(head)?.[1] ?? "refused") : "accepted";
      if (method === this.flood.method) this.outcomes[outcome] = (this.outcomes[outcome] ?? 0) + 1;
      if (method === "hello" && (this.flood.method === "hello" || outcome !== "accepted")) return socket.terminate();
      while (unanswered.size < WINDOW && unansweredBytes < maxBytes && socket.bufferedAmount < MAX_UNSENT_BYTES)
        send(...CASES[this.flood.method]!.call(scene, counter.calls++));
    });
  }
}

// Real attackers bring their own CPU. Where Linux shares the CPU among sessions first, only the session's priority counts.
const AUTOGROUP = "/proc/self/autogroup";
setPriority(constants.priority.PRIORITY_LOW);
if (existsSync(AUTOGROUP)) writeFileSync(AUTOGROUP, `${constants.priority.PRIORITY_LOW}`);

let flooder: Flooder | undefined;
process.on("disconnect", () => process.exit());
process.on("message", (flood: Flood | "stop") => {
  if (flood === "stop") {
    flooder!.stop();
    process.send!(flooder!.outcomes);
    return;
  }
  flooder = new Flooder(flood);
  for (const [i, scene] of flood.scenes.entries()) void flooder.run(scene, i % 2 === 0 ? Infinity : CAREFUL_BYTES);
});
