import { once } from "node:events";
import { request } from "node:http";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { linkTo, put, sendFile } from "../../support/content.js";
import { describeStandalone, eventually, range, refusal, until } from "../../support/index.js";

const sockets: Socket[] = [];
afterEach(() => sockets.splice(0).forEach((socket) => socket.destroy()));

/** A connection that has sent `text`, and sends no more. */
async function open(port: number, text = "") {
  const socket = connect(port, "127.0.0.1").on("error", () => undefined);
  sockets.push(socket);
  const connection = { socket, received: "" };
  socket.on("data", (data) => (connection.received += data.toString()));
  await once(socket, "connect");
  socket.write(text);
  return connection;
}

const closing = ({ socket }: { socket: Socket }) => until("the connection to close", () => socket.destroyed);

/** A POST without its last byte, which is `}`. */
const unfinished = (path: string, token = "", length = 2) =>
  `POST ${path} HTTP/1.1\r\nhost: x\r\ncontent-type: application/json\r\nauthorization: Bearer ${token}\r\n` +
  `content-length: ${length}\r\n\r\n{`;

/** A pause of this process must not pass for a stalled client. SQLite's own wait for a lock is five seconds. */
const STALL_MS = 3500;

describeStandalone(
  "stalled requests",
  { env: { TIDINGS_HTTP_STALL_MS: STALL_MS, TIDINGS_SOCKET_LIBRARY: "ws" } },
  (server) => {
    const ports = () => server.nodes[0]!.ports;

    test("every port drops a connection that sends nothing, or half of its headers", async () => {
      const all = [ports().http, ports().admin, ports().ws];
      const stalled = all.flatMap((port) => [open(port), open(port, "POST /v1/chat/sync HTTP/1.1\r\nhost")]);
      await Promise.all(stalled.map(async (each) => closing(await each)));
    });

    test("a request with no valid credential is refused before its body, and then dropped", async () => {
      const cases = [
        [ports().http, "/v1/chat/sync", 401],
        [ports().admin, "/v1/admin/listUsers", 401],
        [ports().http, "/nowhere", 501],
        [ports().ws, "/nowhere", 404],
      ] as const;
      const refuse = async ([port, path, status]: (typeof cases)[number]) => {
        const connection = await open(port, unfinished(path, "wrong", 200_000));
        const trickle = setInterval(() => connection.socket.write(" "), 100);
        await closing(connection).finally(() => clearInterval(trickle));
        expect(connection.received).toContain(`HTTP/1.1 ${status}`);
      };
      await Promise.all(cases.map(refuse));
    });

    test("a user's stalled call or upload is dropped, and a slow upload is not", async () => {
      const create = () => server.http("alice").call("createUpload", { to: "bob", size: 10 });
      const [stalled, slow] = [await create(), await create()];
      const begin = (url: string) => request(url, { method: "PUT", headers: { "content-length": 10 } });
      const call = await open(ports().http, unfinished("/v1/chat/sync", server.token("alice")));
      const stalledUpload = begin(stalled.url);
      const dropped = once(stalledUpload, "error");
      stalledUpload.write("x");

      const slowUpload = begin(slow.url);
      const answered = once(slowUpload, "response");
      for (let sent = 0; sent < 10; sent++) {
        slowUpload.write("x");
        await sleep(STALL_MS / 5);
      }
      slowUpload.end();
      expect((await answered)[0].statusCode).toBe(204);
      await Promise.all([closing(call), dropped]);
      await eventually(async () => expect((await put(stalled.url, "0123456789")).status).toBe(204));
    });

    test("a call that waits for the server is not dropped", async () => {
      const database = server.openSqlite();
      database.exec("begin immediate");
      const sending = server.http("alice").send("bob", "late");
      await sleep(STALL_MS + 500);
      database.exec("rollback");
      database.close();
      expect(await sending).toMatchObject({ seq: 1 });
    });
  },
);

describeStandalone("strangers", { env: { TIDINGS_MAX_STRANGERS: 5, TIDINGS_SOCKET_LIBRARY: "ws" } }, (server) => {
  test("make way for newer connections, and cut off no user", async () => {
    const { http, ws } = server.nodes[0]!.ports;
    const socket = await server.connect("alice");
    const { url } = await server.http("alice").call("createUpload", { to: "bob", size: 2 });
    const upload = request(url, { method: "PUT", headers: { "content-length": 2 } });
    const answered = once(upload, "response");
    upload.write("x");
    await until(
      "the upload to begin",
      async () => (await server.sql("SELECT 1 FROM uploads WHERE state = 'filling'"))[0],
    );

    for (const port of [http, ws]) {
      const strangers = [];
      while (strangers.length < 20) strangers.push(await open(port));
      await Promise.all(strangers.slice(0, 15).map(closing));
      expect(strangers.slice(15).filter((each) => each.socket.destroyed)).toEqual([]);
    }
    upload.end("x");
    expect((await answered)[0].statusCode).toBe(204);
    const bob = await server.connect("bob");
    await bob.waitForEvent(await socket.send("bob", "by socket"));
    await bob.waitForEvent(await server.http("alice").send("bob", "by HTTP"));
  });
});

describeStandalone("the default budgets of HTTP", { env: { TIDINGS_RATE_LIMIT: undefined } }, (server) => {
  test("a page shows 100 pictures at once", async () => {
    const [aliceId] = server.users("alice");
    const alice = server.http(aliceId);
    const file = await sendFile(alice, await alice.createGroup([]), Buffer.alloc(200_000));
    const show = async () => (await (await fetch(await linkTo(alice, file))).arrayBuffer()).byteLength;
    expect(await Promise.all(range(1, 100).map(show))).toEqual(range(1, 100).map(() => 200_000));
  });

  test("one user's unfinished bodies are bounded, and count no longer once they end", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const text = unfinished("/v1/chat/sync", server.token(aliceId), 256 * 1024);
    const held = await Promise.all(range(1, 130).map(() => open(server.nodes[0]!.ports.http, text)));
    await until("a refusal", () => held.some(({ received }) => received.includes("too many requests under way")));
    expect(await refusal(server.http(aliceId).call("sync"))).toMatchObject({ reason: "RATE_LIMITED" });
    await server.http(bobId).call("sync");
    for (const { socket } of held) socket.destroy();
    await eventually(() => server.http(aliceId).call("sync"));
  });
});

// With one call a second, the budget for files holds 40 units.
describeStandalone("a small budget for files", { env: { TIDINGS_RATE_LIMIT: 1 } }, (server) => {
  async function statusesOf(count: number, send: () => Promise<Response>): Promise<number[]> {
    const statuses = [];
    while (statuses.length < count) {
      const response = await send();
      await response.arrayBuffer();
      statuses.push(response.status);
    }
    return statuses;
  }

  async function stage(bytes: number) {
    const [aliceId, bobId] = server.users("alice", "bob");
    const backend = server.admin({ as: aliceId });
    const file = await sendFile(backend, await backend.createGroup([bobId]), Buffer.alloc(bytes));
    return { alice: server.http(aliceId), bob: server.http(bobId), backend, file };
  }

  test("downloads spend it, and stop neither that user's calls, another user nor the backend", async () => {
    const { alice, bob, backend, file } = await stage(10);
    const [link, backendsLink] = [await linkTo(alice, file), await linkTo(backend, file)];
    const statuses = await statusesOf(20, () => fetch(link));
    expect(statuses.slice(0, 9)).not.toContain(429);
    expect(statuses).toContain(429);
    await alice.send(file.conversationId, "still sending");
    expect((await fetch(await linkTo(bob, file))).status).toBe(200);
    expect(await statusesOf(20, () => fetch(backendsLink))).not.toContain(429);
  });

  test("a large download is charged for its bytes", async () => {
    const { alice, file } = await stage(30 << 20);
    const link = await linkTo(alice, file);
    expect(await statusesOf(5, () => fetch(link))).toContain(429);
  });

  test("uploads spend it, also those that are refused", async () => {
    const { alice } = await stage(1);
    const { url } = await alice.call("createUpload", { to: "someone", size: 1 });
    expect(await statusesOf(20, () => put(url, "too long"))).toContain(429);
  });

  test("lobby pages count as calls", async () => {
    const headers = { authorization: `Bearer ${server.token(server.users("alice")[0])}` };
    const statuses = await statusesOf(20, () => fetch(`${server.nodes[0]!.httpUrl}/v1/lobby/lobby:main`, { headers }));
    expect([statuses[0], statuses.includes(429)]).toEqual([200, true]);
  });
});
