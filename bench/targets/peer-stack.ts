import { once } from "node:events";
import { connect } from "node:net";
import { Child, type Command } from "../../stack/child.js";
import { Scratch } from "../../stack/leftovers.js";
import { Mysql, queryOnce } from "../../stack/mysql.js";
import { LOOPBACK } from "../../stack/ports.js";
import type { Service } from "../../stack/service.js";

/** The processes of one peer. Its MariaDB has the same settings as that of Tidings. */
export class PeerStack {
  readonly scratch = new Scratch();
  readonly processes: { name: string; pid: number }[] = [];
  private readonly cleanups: (() => Promise<void>)[] = [];

  async add<S extends Service>(name: string, service: S): Promise<S> {
    this.cleanups.push(() => service.remove());
    await service.start();
    this.processes.push({ name, pid: service.pid });
    return service;
  }

  /** Returns the URL of an empty database. */
  async addDatabase(bufferPoolMib?: number): Promise<string> {
    const { url } = await this.add("mysql", await Mysql.create(bufferPoolMib));
    await queryOnce(url, "CREATE DATABASE chat CHARACTER SET utf8mb4");
    return `${url}/chat`;
  }

  /** Resolves once the program listens on `port`, and `probe` resolves. */
  async run(
    name: string,
    port: number,
    command: Omit<Command, "logFile">,
    probe?: () => Promise<unknown>,
  ): Promise<void> {
    const child = new Child({ ...command, logFile: this.scratch.file(`${name}-${port}.log`) });
    this.cleanups.unshift(() => child.kill());
    await child.answers(async () => {
      const socket = connect(port, LOOPBACK);
      await once(socket, "connect").finally(() => socket.destroy());
      await probe?.();
    });
    this.processes.push({ name, pid: child.pid });
  }

  readonly stop = async (): Promise<void> => {
    for (const end of this.cleanups) await end();
    this.scratch.remove();
  };
}

let groups = 0;

export const newGroupName = () => `group-${groups++}`;

/** Runs a query whose result is one number, named `n`. */
export async function queryNumber(url: string, sql: string): Promise<number> {
  const [row] = (await queryOnce(url, sql)) as { n: number | string | null }[];
  return Number(row!.n);
}
