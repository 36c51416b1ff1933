// No container engine is needed: the files are checked by their own tools, and their commands run as plain processes.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { Child } from "../../stack/child.js";
import { Scratch } from "../../stack/leftovers.js";
import { ROOT } from "../../stack/node.js";
import { claimPort } from "../../stack/ports.js";
import { put } from "../support/content.js";
import { describeCluster, eventually, HttpClient, range, type TestServer } from "../support/index.js";
import { followLink } from "../support/operators.js";
import { CHART, renderChart, REQUIRED, run, tool } from "./deploy-tools.js";

let scratch: Scratch;
let checkout: string;
beforeAll(async () => {
  scratch = new Scratch();
  checkout = scratch.file("checkout");
  await run("git", ["clone", "--quiet", ROOT, checkout]);
});
afterAll(() => scratch.remove());

test("the Compose file has no default password, and publishes only the proxy", async () => {
  const config = () => run("docker-compose", ["-f", "deploy/compose.yaml", "config", "--format", "json"], checkout);
  await expect(config()).rejects.toThrow("run deploy/make-env.sh");
  await run("sh", ["deploy/make-env.sh"], checkout);
  await expect(run("sh", ["deploy/make-env.sh"], checkout)).rejects.toThrow("exists");

  const { services } = JSON.parse(await config());
  expect(Object.keys(services).filter((name) => services[name].ports)).toEqual(["proxy"]);
  expect(services.proxy.ports).toMatchObject([{ target: 8080 }, { target: 7703, host_ip: "127.0.0.1" }]);
  expect(services.logic.environment.TIDINGS_JWT_SECRET).toMatch(/^[\da-f]{64}$/);
  expect(services.connect.environment).not.toHaveProperty("TIDINGS_API_KEY");
});

test("the chart passes lint, names a value that is missing, and makes what an operator needs", async () => {
  await run("helm", ["lint", "--strict", CHART, ...REQUIRED]);
  await expect(run("helm", ["template", CHART])).rejects.toThrow("is required");
  const all = await run("helm", [
    "template",
    "chat",
    CHART,
    ...REQUIRED,
    "--set",
    "ingress.enabled=true,privateTlsSecretName=tls",
  ]);
  const count = (text: string) => all.split(text).length - 1;
  expect(
    ["Deployment", "PodDisruptionBudget", "Service", "Job", "Ingress"].map((kind) => count(`\nkind: ${kind}\n`)),
  ).toEqual([3, 3, 3, 1, 1]);
  expect([count("enableServiceLinks: false"), count("scheme: HTTPS"), count("TIDINGS_API_KEY_FILE")]).toEqual([
    4, 6, 1,
  ]);
});

test("the chart writes numbers out in full wherever Kubernetes wants text, and a tier's zero wins", async () => {
  const objects = await renderChart({
    image: { tag: 20270102 },
    env: { TIDINGS_MAX_ATTACHMENT_BYTES: 20_971_520, TIDINGS_RATE_LIMIT: 100, TIDINGS_NAMESPACE: null },
    tiers: { logic: { env: { TIDINGS_RATE_LIMIT: 0 }, serviceAccountName: "uploads" } },
    ingress: { enabled: true, annotations: { "example.com/bytes": 20_971_520 } },
  });
  const pod = objects.find(({ kind, metadata }) => kind === "Deployment" && metadata.name === "chat-logic").spec
    .template.spec;
  const [{ image, env }] = pod.containers;
  expect([image, pod.serviceAccountName]).toEqual(["tidings:20270102", "uploads"]);
  expect(env).toContainEqual({ name: "TIDINGS_MAX_ATTACHMENT_BYTES", value: "20971520" });
  expect(env).toContainEqual({ name: "TIDINGS_RATE_LIMIT", value: "0" });
  expect(env).not.toContainEqual(expect.objectContaining({ name: "TIDINGS_NAMESPACE" }));
  expect(objects.find(({ kind }) => kind === "Ingress").metadata.annotations["example.com/bytes"]).toBe("20971520");
});

test("the ingress lets through as large a body as logic takes, unless it is told otherwise", async () => {
  const annotationsFor = async (values: object, annotations = {}) =>
    (await renderChart({ ...values, ingress: { enabled: true, annotations } })).find(({ kind }) => kind === "Ingress")
      .metadata.annotations;
  const [community, f5] = ["nginx.ingress.kubernetes.io/proxy-body-size", "nginx.org/client-max-body-size"];
  expect(await annotationsFor({})).toMatchObject({ [community]: "0", [f5]: "104857600" });
  const larger = { tiers: { logic: { env: { TIDINGS_MAX_ATTACHMENT_BYTES: 2 ** 30 } } } };
  expect(await annotationsFor(larger, { [community]: "2g" })).toMatchObject({ [community]: "2g", [f5]: "1073741824" });
});

const before = ({ env, scratch }: TestServer) =>
  Object.assign(env, {
    TIDINGS_ATTACHMENTS_DIR: scratch.file("files"),
    TIDINGS_ALLOWED_ORIGINS: "https://app.example.com",
  });

describeCluster("the proxy", { nodes: { push: 1 }, before }, (server) => {
  test("gives clients one address for two nodes of each tier, and keeps the private routes out", async () => {
    const [port, consolePort] = [await claimPort(), await claimPort()];
    const servers = (ports: number[]) => ports.map((each) => `server 127.0.0.1:${each};`).join(" ");
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
      (name) => `${name}_temp_path ${scratch.path};`,
    );
    const config = readFileSync(`${ROOT}deploy/nginx.conf`, "utf8")
      .replace("server connect:7700 resolve;", servers(server.tier("connect").map((node) => node.ports.ws)))
      .replace("server logic:7701 resolve;", servers(server.tier("logic").map((node) => node.ports.http)))
      .replace("server logic:7703 resolve;", servers(server.tier("logic").map((node) => node.ports.admin)))
      .replace("listen 7703;", `listen 127.0.0.1:${consolePort}; ${temporary.join(" ")}`)
      .replace("listen 8080;", `listen 127.0.0.1:${port}; ${temporary.join(" ")}`)
      .replace(/^worker_processes.*/m, process.getuid?.() === 0 ? "user root;" : "")
      .replace(/^worker_.*/gm, "");
    writeFileSync(
      scratch.file("nginx.conf"),
      `daemon off; master_process off; pid ${scratch.file("nginx.pid")};\n${config}`,
    );
    const nginx = new Child({
      program: tool("nginx"),
      args: ["-e", "stderr", "-c", scratch.file("nginx.conf")],
      logFile: scratch.file("nginx.log"),
    });
    try {
      const url = `ws://127.0.0.1:${port}/ws`;
      await nginx.answers(() => fetch(`http://127.0.0.1:${port}/`));
      const devices = [await server.connect("bob", { url }), await server.connect("bob", { url })];
      const alice = new HttpClient(`http://127.0.0.1:${port}/v1/chat`, server.http("alice").headers);
      for (const n of range(1, 4)) {
        const sent = await alice.send("bob", `message ${n}`);
        for (const device of devices) await device.waitForEvent(sent);
      }
      for (const node of server.tier("connect")) expect(await node.metric("tidings_connect_sessions")).toBe(1);
      await server.connect("react-native", { url, ws: { origin: `http://127.0.0.1:${port}` } });
      const upload = new URL((await alice.call("createUpload", { to: "bob", size: 5 << 20 })).url);
      upload.port = String(port);
      expect((await put(upload.href, Buffer.alloc(5 << 20))).status).toBe(204);
      expect((await fetch(`http://127.0.0.1:${port}/metrics`)).status).toBe(404);
      const backend = new HttpClient(`http://127.0.0.1:${port}/v1/admin`, server.admin().headers);
      await expect(backend.call("listUsers")).rejects.toMatchObject({ reason: "UNKNOWN_METHOD" });

      const statusOf = async (at: number, path: string) => (await fetch(`http://127.0.0.1:${at}${path}`)).status;
      expect(await statusOf(port, "/console/")).toBe(404);
      expect([await statusOf(consolePort, "/console"), await statusOf(consolePort, "/metrics")]).toEqual([200, 404]);
      const link = await server.run(["console", "carol"], { TIDINGS_CONSOLE_URL: `http://127.0.0.1:${consolePort}` });
      expect((await (await followLink(link.output.trim())).call("getTraffic")).nodes).toHaveLength(5);
    } finally {
      await nginx.kill();
    }
  });
});

test("what the image's build step assembles runs by itself, with no development dependency", async () => {
  const app = scratch.file("app");
  await run("sh", ["deploy/assemble.sh", app], checkout);
  await run("rm", ["-rf", `${checkout}/node_modules`, `${checkout}/dist`]);
  mkdirSync(scratch.file("data"));
  const ports = { WS: await claimPort(), HTTP: await claimPort(), GRPC: await claimPort(), ADMIN: await claimPort() };
  const env = {
    TIDINGS_DATA_DIR: scratch.file("data"),
    ...Object.fromEntries(Object.entries(ports).map(([transport, port]) => [`TIDINGS_${transport}_PORT`, port])),
  };
  const tidings = new Child({
    program: `${app}/dist/cli/main.js`,
    args: ["standalone"],
    env,
    logFile: scratch.file("tidings.log"),
  });
  try {
    await eventually(async () => expect((await fetch(`http://127.0.0.1:${ports.ADMIN}/readyz`)).status).toBe(200));
    const authorization = `Bearer ${readFileSync(scratch.file("data/api-key"), "utf8").trim()}`;
    expect(
      await new HttpClient(`http://127.0.0.1:${ports.ADMIN}/v1/admin`, { authorization }).send("bob", "hello"),
    ).toMatchObject({ seq: 1 });
    for (const path of ["console/main.js", "openapi.json"])
      expect((await fetch(`http://127.0.0.1:${ports.ADMIN}/${path}`)).status).toBe(200);
  } finally {
    expect(await tidings.stop()).toBe(0);
  }
}, 600_000);
