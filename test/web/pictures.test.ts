import type { Locator } from "playwright-core";
import { describeStandalone, eventually } from "../support/index.js";
import { realPhoto } from "../support/photos.js";
import { sendPhoto } from "../support/pictures.js";
import { type Tab, useTabs } from "./tabs.js";

const showsPixels = (image: Locator, width: number) =>
  eventually(async () => expect(await image.evaluate((each: HTMLImageElement) => each.naturalWidth)).toBe(width));

async function choosePicture(tab: Tab): Promise<void> {
  const file = { name: "me.jpg", mimeType: "image/jpeg", buffer: await realPhoto(400, 300) };
  await tab.dialog.locator("input[type=file]").setInputFiles(file);
}

describeStandalone("the chat page: pictures, names and forwards", { dev: true }, (server) => {
  const tabs = useTabs(server);

  test("a photo has its room and a placeholder before its thumbnail, and can be forwarded", async () => {
    const [aliceId, bobId, carolId] = server.users("alice", "bob", "carol");
    const alice = server.http(aliceId);
    const { conversationId } = await alice.send(bobId, "a photo follows");
    const bob = await tabs.enter(bobId, aliceId);
    let release!: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    await bob.page.route(/\/v1\/download/, (route) => released.then(() => route.continue()));
    await sendPhoto(alice, conversationId, await realPhoto(1600, 800, 6), { name: "tower.jpg" });
    const image = bob.page.getByAltText("tower.jpg");
    await showsPixels(image, 8);
    expect(await image.boundingBox()).toMatchObject({ width: 120, height: 240 });
    release();
    await showsPixels(image, 320);
    expect(await image.boundingBox()).toMatchObject({ width: 120, height: 240 });

    await bob.act("look", "Forward");
    expect(await bob.accessibilityProblems()).toEqual([]);
    await bob.page.getByLabel("To a person").fill(carolId);
    await bob.page.keyboard.press("Enter");
    await bob.page.getByRole("heading", { name: carolId }).waitFor();
    await bob.message("look").getByText("Forwarded").waitFor();
    await showsPixels(image, 320);
  });

  test("a new name, a user's picture and a group's picture show to others at once", async () => {
    const [aliceId, bobId] = server.users("alice", "bob");
    const conversationId = await server.http(aliceId).createGroup([bobId], { name: "Climbers" });
    await server.http(aliceId).send(conversationId, "hello");
    const [alice, bob] = [await tabs.enter(aliceId, "Climbers"), await tabs.enter(bobId, "Climbers")];
    await alice.button("Your profile").click();
    await alice.page.getByLabel("Display name").fill("Alice <b>Hill</b>");
    await alice.button("Rename").click();
    await bob.message("hello").getByText("Alice <b>Hill</b>").waitFor();
    await choosePicture(alice);
    await showsPixels(bob.message("hello").locator(".avatar img"), 256);
    expect(await alice.accessibilityProblems()).toEqual([]);

    await alice.button("Close").click();
    await alice.button("Members").click();
    await choosePicture(alice);
    await showsPixels(bob.row("Climbers").locator(".avatar img"), 256);
  });
});
