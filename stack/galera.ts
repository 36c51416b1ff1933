import { chmodSync, cpSync } from "node:fs";
import type { Command } from "./child.js";
import { Mysql, queryOnce } from "./mysql.js";
import { claimPort, LOOPBACK } from "./ports.js";
import { locate } from "./programs.js";

/** One MariaDB server of a Galera cluster. */
export class GaleraNode extends Mysql {
  /** The replication ports of the cluster to join. With none, it founds one. */
  private peers: number[] = [];

  private constructor(
    port: number,
    private readonly ports: { replication: number; catchUp: number; transfer: number },
  ) {
    super(port);
  }

  static override async create(): Promise<GaleraNode> {
    const ports = { replication: await claimPort(), catchUp: await claimPort(), transfer: await claimPort() };
    return new GaleraNode(await claimPort(), ports);
  }

  /** Starts the nodes as one cluster. The others begin with a copy of the first one's data, and catch up. */
  static async startCluster(first: GaleraNode, ...others: GaleraNode[]): Promise<void> {
    await first.start();
    await first.stop();
    for (const node of others) {
      cpSync(first.dataDir, node.dataDir, { recursive: true });
      // Under root, the rsync daemon that a joining node starts writes as `nobody`.
      chmodSync(node.scratch.path, 0o711);
      chmodSync(node.dataDir, 0o733);
    }
    await first.start();
    const all = [first, ...others];
    for (const node of all) node.peers = all.map(({ ports }) => ports.replication);
    for (const node of others) await node.start();
  }

  async status(name: string): Promise<string | undefined> {
    return ((await queryOnce(this.url, "SHOW STATUS LIKE ?", [name])) as { Value: string }[])[0]?.Value;
  }

  protected override async command(): Promise<Command> {
    const command = await super.command();
    const options = [
      `gmcast.listen_addr=tcp://${LOOPBACK}:${this.ports.replication}`,
      `ist.recv_addr=${LOOPBACK}:${this.ports.catchUp}`,
      `ist.recv_bind=${LOOPBACK}:${this.ports.catchUp}`,
    ];
    command.args.push(
      "--wsrep-on",
      `--wsrep-provider=${locate("galera")}`,
      `--wsrep-provider-options=${options.join(";")}`,
      `--wsrep-node-address=${LOOPBACK}:${this.ports.replication}`,
      `--wsrep-cluster-address=gcomm://${this.peers.map((port) => `${LOOPBACK}:${port}`).join()}`,
      `--wsrep-sst-receive-address=${LOOPBACK}:${this.ports.transfer}`,
      "--binlog-format=row",
      "--innodb-autoinc-lock-mode=2",
    );
    return command;
  }

  protected override async probe(): Promise<void> {
    const state = await this.status("wsrep_local_state_comment");
    if (state !== "Synced") throw new Error(`its state is ${state ?? "unknown"}`);
  }
}
