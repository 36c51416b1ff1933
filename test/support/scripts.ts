import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import { ROOT } from "../../stack/node.js";
import { type TestServer, until, WAIT_MS } from "./index.js";

function optionsFor(server: TestServer, more: object) {
  const { wsUrl, grpcAddress } = server.nodes[0]!;
  const { jwtSecret, apiKey } = server.apps.default!;
  const secrets = { TIDINGS_JWT_SECRET: jwtSecret, TIDINGS_API_KEY: apiKey };
  return {
    cwd: ROOT,
    env: { ...process.env, ...secrets, TIDINGS_WS_URL: wsUrl, TIDINGS_GRPC_ADDRESS: grpcAddress, ...more },
  };
}

/** Runs Node in the checkout, with the server's secrets and addresses, and gives its output. It must end by itself. */
export async function runScript(server: TestServer, args: string[], cwd = ROOT, env = {}): Promise<string> {
  return (await promisify(execFile)(process.execPath, args, { ...optionsFor(server, env), cwd, timeout: WAIT_MS }))
    .stdout;
}

/** Has a script running during `test`, from its first line of output on. */
export async function whileRunning(
  server: TestServer,
  args: string[],
  env: object,
  test: (output: () => string) => Promise<void>,
) {
  const child = spawn(process.execPath, args, optionsFor(server, env));
  const ended = once(child, "exit");
  let [output, complaints] = ["", ""];
  child.stdout.on("data", (data: Buffer) => (output += data.toString()));
  child.stderr.on("data", (data: Buffer) => (complaints += data.toString()));
  try {
    await until(
      "its first line",
      () => output,
      () => complaints,
    );
    await test(() => output);
    expect(complaints).toBe("");
  } finally {
    child.kill();
    await ended;
  }
}
