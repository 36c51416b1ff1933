import { fileURLToPath } from "node:url";
import { queryOnce } from "../../../stack/mysql.js";
import { claimPort, LOOPBACK } from "../../../stack/ports.js";
import { Redis, withRedis } from "../../../stack/redis.js";
import { digitsOf, PLACEHOLDERS } from "../../stamped-frame.js";
import { NODE_TUNING, peerOf, type Ring, type Target, type TargetOptions } from "../../target.js";
import { connectToPeer, type PeerProtocol } from "../peer-client.js";
import { newGroupName, PeerStack, queryNumber } from "../peer-stack.js";
import { signatureOf } from "./signature.js";

const SERVER = fileURLToPath(new URL("server.js", import.meta.url));
const TEXT_FIELD = '"text":"';

export const connector =
  (port: number): Target["connect"] =>
  (number, address, listener) => {
    const user = digitsOf(number);
    const group = "group" in address ? address.group : undefined;
    const protocol: PeerProtocol = {
      url: new URL(`ws://${LOOPBACK}:${port}/socket.io/?EIO=4&transport=websocket`),
      steps: [
        [undefined, '0{"sid"'],
        [`40${JSON.stringify({ user, group, signature: signatureOf(user) })}`, '40{"sid"'],
      ],
      message: `421${JSON.stringify(["send", group ?? PLACEHOLDERS.peer, PLACEHOLDERS.text])}`,
      read(text, heard, answer) {
        if (text.startsWith("42")) heard(text.indexOf(TEXT_FIELD) + TEXT_FIELD.length);
        else if (text.startsWith("43")) listener.acknowledged();
        else if (text === "2") answer("3");
        else listener.failed(`got ${text}`);
      },
    };
    return connectToPeer(protocol, number, address, listener);
  };

/** The rows go in in the order that sends would have, so the table's pages are as full as they would be. */
async function seed(ring: Ring, database: string, redisUrl: string): Promise<void> {
  for (let number = 0; number < ring.peers; number++) {
    const rows = Array.from({ length: ring.users }, (_, user) => {
      const conversation = [user, peerOf(user, ring, number)].map(digitsOf).sort().join(":");
      return [conversation, 1, digitsOf(user), PLACEHOLDERS.text] as const;
    });
    await queryOnce(database, "INSERT INTO messages (conversation, seq, sender, text) VALUES ?", [rows]);
    await withRedis(redisUrl, (redis) => redis.mset(rows.flatMap(([conversation, seq]) => [conversation, seq])));
  }
}

/** The driver speaks Socket.IO's wire protocol itself, so that it costs no more than for the other servers. */
export async function startSocketIo({ socketProcesses = 1, bufferPoolMib }: TargetOptions): Promise<Target> {
  const stack = new PeerStack();
  const database = await stack.addDatabase(bufferPoolMib);
  await queryOnce(
    database,
    `CREATE TABLE messages (conversation VARBINARY(32), seq BIGINT, sender VARBINARY(16) NOT NULL, text TEXT NOT NULL,
      sent_at TIMESTAMP(3) DEFAULT CURRENT_TIMESTAMP(3), PRIMARY KEY (conversation, seq))`,
  );
  const redis = await stack.add("redis", await Redis.create());
  const ports: number[] = [];
  while (ports.length < socketProcesses) {
    const port = await claimPort();
    const args = [...NODE_TUNING, SERVER, String(port), database, redis.url];
    await stack.run("node", port, { program: process.execPath, args, env: { NODE_ENV: "production" } });
    ports.push(port);
  }

  return {
    processes: stack.processes,
    createGroup: () => Promise.resolve({ group: newGroupName() }),
    countStored: () => queryNumber(database, "SELECT COUNT(*) AS n FROM messages"),
    seed: (ring) => seed(ring, database, redis.url),
    stop: stack.stop,
    connect: connector(ports[0]!),
    connectors: ports.map((where) => ({ module: import.meta.url, where })),
  };
}
