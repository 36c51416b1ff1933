import { writeFileSync } from "node:fs";
import { createSigner } from "fast-jwt";
import type { Env } from "../../stack/child.js";
import { describeCluster, refusal } from "../support/index.js";

const fresh = { JWT_SECRET: "j".repeat(32), API_KEY: "k".repeat(32), CLUSTER_SECRET: "c".repeat(32) };

describeCluster("secrets are rotated one node at a time", { nodes: { connect: 1, push: 1 } }, (server) => {
  test("old and new work side by side, and the old stop working once they are dropped", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const [oldToken, oldKey] = [server.token(aliceId), server.apps.default!.apiKey];
    const newToken = createSigner({ key: fresh.JWT_SECRET, expiresIn: 3_600_000 })({ sub: aliceId });
    const [first, second] = server.tier("logic");
    const bob = await server.connect(bobId);
    const sendsThrough = async (node: number, token: string, key: string) => {
      await bob.waitForEvent(await server.http(aliceId, { node, token }).send(bobId, "as a user"));
      await bob.waitForEvent(await server.admin({ node, token: key }).send(bobId, "as the backend"));
    };

    // From files as an editor leaves them, with a line end.
    const inFiles = (prefix: string, values: Record<string, unknown>): Env =>
      Object.fromEntries(
        Object.keys(fresh).map((name) => {
          const file = server.scratch.file(`${prefix}${name}-${String(values[name]).slice(0, 4)}`);
          writeFileSync(file, `${String(values[name])}\r\n`);
          return [`${prefix}${name}_FILE`, file];
        }),
      );
    const old = Object.fromEntries(Object.keys(fresh).map((name) => [name, server.env[`TIDINGS_${name}`]]));

    // The first node has been told to accept the new secrets. The second already uses them, and accepts the old.
    Object.assign(first!.env, inFiles("TIDINGS_ALT_", fresh));
    await first!.restart();
    Object.assign(second!.env, inFiles("TIDINGS_", fresh), inFiles("TIDINGS_ALT_", old));
    await second!.restart();
    for (const node of [0, 1]) {
      await sendsThrough(node, oldToken, oldKey);
      await sendsThrough(node, newToken, fresh.API_KEY);
    }

    Object.assign(second!.env, { TIDINGS_ALT_JWT_SECRET_FILE: undefined, TIDINGS_ALT_API_KEY_FILE: undefined });
    await second!.restart();
    await sendsThrough(1, newToken, fresh.API_KEY);
    for (const caller of [
      server.http(aliceId, { node: 1, token: oldToken }),
      server.admin({ node: 1, token: oldKey }),
    ]) {
      expect(await refusal(caller.send(bobId, "too late"))).toMatchObject({ reason: "TOKEN_INVALID" });
    }
    expect(bob.closure).toBeUndefined();
  });
});
