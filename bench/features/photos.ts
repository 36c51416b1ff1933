// How long it takes to upload and send a photo, and to forward it.
import { randomUUID } from "node:crypto";
import sharp from "sharp";
import { show, withInstallation, type User } from "./support/installation.js";

const PHOTOS = { small: [800, 600], large: [4032, 3024] } as const;

/** Blurred noise, which a JPEG holds in about as many bytes as a phone's photo of that size. */
function photoOf(width: number, height: number): Promise<Buffer> {
  const noise = { type: "gaussian", mean: 128, sigma: 60 } as const;
  return sharp({ create: { width: width / 4, height: height / 4, channels: 3, background: "black", noise } })
    .resize(width, height)
    .withExif({ IFD0: { Artist: "someone" } })
    .jpeg({ quality: 85 })
    .toBuffer();
}

async function uploadAndSend(user: User, body: Buffer): Promise<{ conversationId: string; seq: number }> {
  const file = { to: "bob", name: "photo.jpg", contentType: "image/jpeg", size: body.length };
  const { url, attachmentId } = await user.call<{ url: string; attachmentId: string }>("createUpload", file);
  const { status } = await fetch(url, { method: "PUT", body });
  if (status !== 204) throw new Error(`the upload got ${status}`);
  return user.call("send", { to: "bob", clientId: randomUUID(), type: "image", attachmentId });
}

async function medianMs(rounds: number, work: () => Promise<unknown>): Promise<number> {
  const times: number[] = [];
  for (let round = 0; round < rounds; round++) {
    const startedAt = performance.now();
    await work();
    times.push(performance.now() - startedAt);
  }
  return times.sort((a, b) => a - b)[rounds >> 1]!;
}

export async function run({ small }: { small: boolean }): Promise<void> {
  const rounds = small ? 1 : 21;
  console.log("photos: standalone, one at a time, median");
  await withInstallation(
    small,
    async (tidings) => {
      const alice = await tidings.signIn("alice");
      for (const [name, [width, height]] of Object.entries(PHOTOS)) {
        const photo = await photoOf(width, height);
        const { conversationId, seq } = await uploadAndSend(alice, photo);
        const what = `${name} (${width} × ${height}, ${Math.round(photo.length / 1000)} kB)`;
        show(`${what}: upload and send`, await medianMs(rounds, () => uploadAndSend(alice, photo)), "ms");
        const forward = () =>
          alice.call("send", { to: "carol", clientId: randomUUID(), forwardOf: { conversationId, seq } });
        show(`${what}: forward`, await medianMs(rounds, forward), "ms");
      }
    },
    { isStandalone: true },
  );
}
