import { Redis as Client } from "ioredis";
import type { Command } from "./child.js";
import { claimPort, LOOPBACK } from "./ports.js";
import { locate } from "./programs.js";
import { Service } from "./service.js";

/** Gives `use` a connection of its own, which fails instead of reconnecting. */
export async function withRedis<T>(url: string, use: (client: Client) => Promise<T>): Promise<T> {
  const client = new Client(url, { lazyConnect: true, disconnectTimeout: 0, retryStrategy: () => null });
  client.on("error", () => undefined); // the call that it broke rejects too
  try {
    await client.connect();
    return await use(client);
  } finally {
    client.disconnect();
  }
}

/** Redis, saving nothing: every restart wipes it. */
export class Redis extends Service {
  static async create(): Promise<Redis> {
    return new Redis(await claimPort());
  }

  get url(): string {
    return `redis://${LOOPBACK}:${this.port}`;
  }

  protected command(): Command {
    const args = ["--bind", LOOPBACK, "--port", String(this.port), "--dir", this.dataDir, "--save", ""];
    return { program: locate("redis"), args, logFile: this.scratch.file("redis.log") };
  }

  protected probe(): Promise<unknown> {
    return withRedis(this.url, (client) => client.ping());
  }
}
