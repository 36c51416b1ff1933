import { cpSync } from "node:fs";
import { join } from "node:path";
import { at, bytesOf } from "../support/content.js";
import { describeMode, type TestServer } from "../support/index.js";
import { succeed, useInstallations } from "../support/installations.js";
import { realPhoto } from "../support/photos.js";
import { sendPhoto, thumbnailAt, uploadAvatar } from "../support/pictures.js";

describeMode("cluster", "moving pictures from standalone to MySQL", () => {
  const install = useInstallations();

  test("a forwarded photo keeps its size and thumbnail, and an avatar is served by the new host", async () => {
    const standalone = await install("standalone");
    await standalone.start();
    const photo = await realPhoto(800, 400);
    const alice = standalone.admin({ as: "alice" });
    const original = await sendPhoto(alice, "private:alice:bob", photo);
    const forward = await alice.send("carol", "", { forwardOf: at(original) });
    const { avatar } = await alice.call("updateProfile", { avatar: await uploadAvatar(alice, photo) });

    async function observe(server: TestServer) {
      const carol = server.admin({ as: "carol" });
      const [{ url }] = (await carol.call("getAvatarUrls", { avatars: [avatar] })).items;
      const response = await fetch(url);
      expect(response.status).toBe(200);
      return [await carol.history(forward.conversationId), await thumbnailAt(carol, forward), await bytesOf(response)];
    }
    const seen = await observe(standalone);
    await standalone.nodes[0]!.stop();
    const path = standalone.scratch.file("export.jsonl");
    await succeed(standalone, ["export", path]);

    const cluster = await install("cluster");
    await succeed(cluster, ["import", path]);
    cpSync(join(standalone.dataDir, "attachments"), cluster.scratch.file("attachments"), { recursive: true });
    await cluster.start();
    expect(await observe(cluster)).toEqual(seen);
  });
});
