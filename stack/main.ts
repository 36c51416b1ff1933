// `make cluster` and `make services`. Ctrl-C ends this process, and with it everything that it started.
import { Deployment } from "./deployment.js";
import { Services, toVariables } from "./services.js";

const printExports = (variables: object) => {
  for (const [name, value] of Object.entries(variables)) if (value) console.log(`export ${name}='${value}'`);
};

console.error("Starting private copies of MariaDB, Redis and RabbitMQ…");
const services = await Services.start();

if (process.argv[2] === "services") {
  printExports(toVariables(services.urls));
} else {
  // The caller's own settings, such as a rate limit, apply to every node.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => /^TIDINGS_(?!.*_PORT$)/.test(name)));
  const cluster = new Deployment({ services: services.urls, nodes: { connect: 2, logic: 2, push: 2 }, env });
  await cluster.start();
  console.log("\nThe cluster is ready.\n");
  for (const node of cluster.nodes) {
    const doors = { connect: [node.wsUrl], logic: [node.httpUrl, `gRPC ${node.grpcAddress}`] }[node.role as string];
    console.log(`${node.name.padEnd(10)} ${[...(doors ?? []), `admin ${node.adminUrl}`].join("   ")}`);
  }
  console.log(`\nLogs: tail -f ${cluster.scratch.path}/*.log\n\nIts settings and secrets:\n`);
  printExports(cluster.env);
  console.log("\nWith those exported, this prints a user's token:\n\nnode dist/cli/main.js token alice\n");
}
console.error("Ctrl-C stops everything and deletes its data.");
