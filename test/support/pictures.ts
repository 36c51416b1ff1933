import { at, bytesOf, filesUnder, put, upload } from "./content.js";
import type { Caller, TestServer } from "./index.js";

/** Uploads and sends a photo, and gives the message's place with the `attachmentId`. */
export async function sendPhoto(sender: Caller, conversationId: string, photo: Buffer, more = {}) {
  const { attachmentId } = await upload(sender, conversationId, photo, { contentType: "image/jpeg", ...more });
  return { ...at(await sender.send(conversationId, "look", { type: "image", attachmentId })), attachmentId };
}

export async function thumbnailAt(reader: Caller, place: { conversationId: string; seq: number }): Promise<Buffer> {
  return bytesOf(await fetch((await reader.call("getDownloadUrl", { ...at(place), thumbnail: true })).url));
}

/** Uploads an avatar, and gives the value to set. */
export async function uploadAvatar(uploader: Caller, photo: Buffer, conversationId?: string): Promise<string> {
  const { url, avatar } = await uploader.call("createUpload", { conversationId, avatar: true, size: photo.length });
  expect((await put(url, photo)).status).toBe(204);
  return avatar;
}

/** How many files on the disk belong to an upload or an avatar. */
export const countFiles = (server: TestServer, id: string) =>
  filesUnder(server.scratch.path).filter((path) => path.includes(id.slice(-32))).length;
