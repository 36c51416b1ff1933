import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { claimPort, LOOPBACK } from "../../../stack/ports.js";
import { findOnPath } from "../../../stack/programs.js";
import { BINARY } from "../../bare-socket.js";
import { TEXT_BYTES, ticks } from "../../stamp.js";
import { digitsOf, PLACEHOLDERS } from "../../stamped-frame.js";
import type { Listener, Target } from "../../target.js";
import { connectToPeer, type PeerProtocol } from "../peer-client.js";
import { newGroupName, PeerStack } from "../peer-stack.js";

const ACCOUNTS = 15_000;
const END = "\r\n";
/** One stream stores what is published to `in.…`, and only then publishes it again as `out.…`. */
const STREAM = JSON.stringify({
  name: "chat",
  subjects: ["in.>"],
  storage: "file",
  republish: { src: "in.>", dest: "out.>" },
});

/** Before 2.10 it cannot sync every message. */
export function hasNats(): boolean {
  const program = findOnPath("nats-server");
  const version = program && /\d[\d.]+/.exec(execFileSync(program, ["-v"], { encoding: "utf8" }))?.[0];
  return version ? version.localeCompare("2.10", "en", { numeric: true }) >= 0 : false;
}

const publish = (subject: string, replyTo: string, body: string) =>
  `PUB ${subject} ${replyTo} ${body.length}${END}${body}${END}`;

/** A frame holds any number of operations, and may end inside one. */
function operationReader(listener: Listener): PeerProtocol["read"] {
  let unfinished = "";
  return (frame, heard, answer) => {
    const text = unfinished + frame;
    const carried = unfinished.length;
    let at = 0;
    for (let lineEnd = text.indexOf(END); lineEnd >= 0; lineEnd = text.indexOf(END, at)) {
      const hasBody = text[at] === "M" || text[at] === "H";
      const bodyEnd = hasBody
        ? lineEnd + END.length + Number(text.slice(text.lastIndexOf(" ", lineEnd), lineEnd))
        : lineEnd;
      if (bodyEnd + END.length > text.length) break;
      const textAt = bodyEnd - TEXT_BYTES;
      if (text.startsWith("MSG ack.", at) && !text.slice(lineEnd, bodyEnd).includes("error")) listener.acknowledged();
      else if (text[at] === "H" && textAt >= carried) heard(textAt - carried);
      else if (text[at] === "H") listener.received(Buffer.from(text.slice(textAt, bodyEnd), "latin1"), 0, ticks());
      else if (text.startsWith("PING", at)) answer(`PONG${END}`);
      else if (!text.startsWith("INFO", at)) listener.failed(`got ${text.slice(at, bodyEnd)}`);
      at = bodyEnd + END.length;
    }
    unfinished = text.slice(at);
  };
}

export const connector =
  (socketPort: number): Target["connect"] =>
  (user, address, listener) => {
    const inbox = `ack.${user}`;
    const subjects = [inbox, `out.${"group" in address ? address.group : digitsOf(user)}`];
    const login = JSON.stringify({ verbose: false, headers: true, user: `u${user}`, pass: `p${user}` });
    const protocol: PeerProtocol = {
      url: new URL(`ws://${LOOPBACK}:${socketPort}/`),
      opcode: BINARY,
      steps: [
        [undefined, "INFO"],
        [
          `CONNECT ${login}${END}${subjects.map((subject, id) => `SUB ${subject} ${id}${END}`).join("")}PING${END}`,
          "PONG",
        ],
        ...(user === 0
          ? [[publish("$JS.API.STREAM.CREATE.chat", inbox, STREAM), '"created"'] as [string, string]]
          : []),
      ],
      message: publish(`in.${"group" in address ? address.group : PLACEHOLDERS.peer}`, inbox, PLACEHOLDERS.text),
      read: operationReader(listener),
    };
    return connectToPeer(protocol, user, address, listener);
  };

/** JetStream with a sync for every message. It is no chat server: it checks a password, and no rule. */
export async function startNats(): Promise<Target> {
  const stack = new PeerStack();
  const port = await claimPort();
  const socketPort = await claimPort();
  const monitorPort = await claimPort();
  const config = {
    listen: `${LOOPBACK}:${port}`,
    http: `${LOOPBACK}:${monitorPort}`,
    websocket: { listen: `${LOOPBACK}:${socketPort}`, no_tls: true },
    jetstream: { store_dir: stack.scratch.file("store"), sync_interval: "always" },
    authorization: { users: Array.from({ length: ACCOUNTS }, (_, n) => ({ user: `u${n}`, password: `p${n}` })) },
  };
  writeFileSync(stack.scratch.file("nats.conf"), JSON.stringify(config, null, 1));
  await stack.run("nats", socketPort, {
    program: findOnPath("nats-server")!,
    args: ["-c", stack.scratch.file("nats.conf")],
  });

  return {
    processes: stack.processes,
    stop: stack.stop,
    createGroup: () => Promise.resolve({ group: newGroupName() }),
    countStored: async () =>
      ((await (await fetch(`http://${LOOPBACK}:${monitorPort}/jsz`)).json()) as { messages: number }).messages,
    connect: connector(socketPort),
    connectors: [{ module: import.meta.url, where: socketPort }],
  };
}
