// What a private message costs each tier with 1, 2 and 4 nodes in every tier. The nodes share this machine's cores, so
// the rate cannot grow, but a cost that grows with the number of nodes would show.
import { Services } from "../../stack/services.js";
import { describeCpu, figure } from "../report.js";
import { timingOf } from "../run-options.js";
import { startTidings } from "../targets/tidings/target.js";
import { Traffic } from "../traffic.js";
import { pairs } from "../workloads/private.js";

const NODES = [1, 2, 4];
/** Users and warm-up are for each node, which then has the same sockets to serve and as much time to compile. */
const SIZES = {
  full: { users: 2000, warmUp: 3, seconds: 4 },
  small: { users: 20, warmUp: 0.2, seconds: 0.5 },
};

export async function run({ small }: { small: boolean }): Promise<void> {
  const { users, warmUp, seconds } = small ? SIZES.small : SIZES.full;
  console.log(`scaling: the private workload, with ${figure(users)} users for each connect node`);
  const services = await Services.start();
  try {
    for (const nodes of NODES) {
      const options = {
        protocol: "binary",
        acks: true,
        socketProcesses: nodes,
        otherProcesses: nodes,
        services,
      } as const;
      const target = await startTidings("cluster", options);
      const traffic = new Traffic(target, pairs("acknowledgement", users * nodes));
      const timing = timingOf({ seconds, warmUp: warmUp * nodes });
      const measured = await traffic.run("message", timing).finally(() => target.stop());
      console.log(
        `  ${nodes} of each tier: ${figure(measured.perSecond)} messages/s, ${describeCpu(measured, "message")}`,
      );
    }
  } finally {
    await services.remove();
  }
}
