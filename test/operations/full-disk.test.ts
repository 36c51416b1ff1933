import { request } from "node:http";
import { FREQUENT_RETENTION } from "../support/aging.js";
import { filesUnder, linkTo, put, reasonIn, sendFile, upload } from "../support/content.js";
import { describeMode, eventually, refusal, TestServer, texts, until, type Caller } from "../support/index.js";
import { makeSmallDisk } from "../support/small-disk.js";

const MIB = 1 << 20;
const RESERVE = 8 * MIB;

describeMode("standalone", "a disk of 24 MiB", () => {
  let disk: Awaited<ReturnType<typeof makeSmallDisk>>;
  let server: TestServer;

  async function start(app: object = {}) {
    disk = await makeSmallDisk(24 * MIB);
    const env = { ...FREQUENT_RETENTION, TIDINGS_DATA_DIR: `${disk.path}/data`, TIDINGS_DISK_RESERVE_BYTES: RESERVE };
    server = new TestServer({ env, wrapper: disk.wrapper, apps: { default: app } });
    await server.start();
    const alice = server.http("alice");
    return { alice, node: server.nodes[0]!, conversationId: await alice.createGroup(["bob"]) };
  }
  afterEach(() => server.remove().finally(() => disk.remove()));

  const readyz = async () => {
    const response = await fetch(`${server.nodes[0]!.adminUrl}/readyz`);
    return { status: response.status, ...(await response.json()) };
  };

  /** The write-ahead log may still have room, so this sends until one is refused. */
  const fillUntilRefused = (sender: Caller) =>
    eventually(() => {
      disk.fill();
      return refusal(sender.send("carol", "x".repeat(30_000)));
    });

  const storedFiles = () => filesUnder(`${disk.fromOutside}/data/attachments`);

  /** Whatever else the server frees is taken, so that it cannot write to its database. The file's room never is. */
  const keepFullUntilFileIsRemoved = () =>
    until("the file to be removed", () => {
      const freeBytes = disk.freeBytes();
      if (storedFiles().length === 0) return true;
      disk.fill(freeBytes);
      return false;
    });

  test("uploads leave the reserve free, counting those under way", async () => {
    const { alice, node, conversationId } = await start();
    const size = Math.floor((disk.freeBytes() - RESERVE) * 0.6);
    const create = () => alice.call("createUpload", { conversationId, size });
    const [first, second] = [await create(), await create()];
    const underWay = request(first.url, { method: "PUT", headers: { "content-length": size } });
    const answered = new Promise<any>((resolve) => underWay.on("response", resolve));
    underWay.write("x");

    const refused = await eventually(() => refusal(create()));
    expect(refused).toMatchObject({ reason: "FULL", message: expect.stringContaining("TIDINGS_DISK_RESERVE_BYTES") });
    expect(await reasonIn(put(second.url, Buffer.alloc(size)))).toBe("FULL");
    underWay.end(Buffer.alloc(size - 1));
    expect((await answered).statusCode).toBe(204);

    expect(disk.freeBytes()).toBeGreaterThan(RESERVE);
    expect(node.output).toContain("the disk is too full for uploads");
    await alice.send(conversationId, "", { attachmentId: first.attachmentId });
    await upload(alice, conversationId, "a small file still fits");
    expect(await readyz()).toMatchObject({ status: 200 });
  });

  test("when it is full, that is named, reads go on, and all is well once an upload has expired", async () => {
    const { alice, node, conversationId } = await start({ uploadLifeMs: 6000 });
    await upload(alice, conversationId, Buffer.alloc(6 * MIB));
    expect(storedFiles()).toHaveLength(1);
    expect(await fillUntilRefused(alice)).toMatchObject({
      reason: "UNAVAILABLE",
      message: expect.stringContaining("disk is full"),
    });
    await eventually(async () =>
      expect(await readyz()).toMatchObject({ status: 503, problem: expect.stringContaining("is full") }),
    );
    expect(node.output).toContain("the disk is full");
    expect(await (await server.connect("bob")).history(conversationId)).toHaveLength(1);

    await keepFullUntilFileIsRemoved();
    await eventually(() => alice.send(conversationId, "again"));
    await eventually(async () => expect(await readyz()).toMatchObject({ status: 200, ready: true }));
    expect(node.output).toContain("the disk has room again");
  });

  test("retention frees the files of expired messages while it cannot delete the messages", async () => {
    const { alice, conversationId } = await start({ retention: { group: { maxAgeMs: 3000 } } });
    await sendFile(alice, conversationId, Buffer.alloc(6 * MIB));
    await fillUntilRefused(alice);
    await keepFullUntilFileIsRemoved();
    await eventually(async () => expect(await alice.history(conversationId)).toEqual([]));
  });

  test("the server starts on it, after a stop and after a kill, and status names the disk", async () => {
    const { alice, node, conversationId } = await start({ feedStream: true });
    await alice.send(conversationId, "kept");
    const file = await sendFile(alice, conversationId, "a file");
    for (const end of ["stop", "kill"] as const) {
      await node[end]();
      disk.fill();
      await node.launch();
      const bob = await eventually(() => server.connect("bob"));
      expect(texts(await bob.history(conversationId))).toEqual(["kept", ""]);
      expect(await (await fetch(await linkTo(bob, file))).text()).toBe("a file");
      await fillUntilRefused(alice);
    }
    const { code, output } = await server.run(["status"]);
    expect({ code, output }).toEqual({ code: 1, output: expect.stringMatching(/The disk of .* is full/) });
  });
});
