import { z } from "zod";
import { integer, type SettingsOf } from "../../../common/config/settings.js";

export const quotaAppSettings = {
  quotas: z
    .strictObject({
      made: integer(0).default(5000).describe("Groups and rooms that a user has made, and that are still open."),
      joined: integer(0).default(5000).describe("Groups and rooms that a user has joined, or asked to join."),
      friends: integer(0).default(10_000).describe("Friends."),
      blocks: integer(0).default(10_000).describe("Blocked users."),
      chatsPerPair: integer(0).default(500).describe("Chats with `about` between two users, whoever began them."),
      sentRequests: integer(0).default(3000).describe("A user's open friend requests, join requests and invitations."),
      receivedRequests: integer(0).default(5000).describe("Open friend requests and invitations to a user."),
      openStreams: integer(0).default(100).describe("Streamed messages that a user has open."),
      openReports: integer(0).default(100).describe("A user's reports that the backend has not resolved."),
      followedThreads: integer(0)
        .default(1000)
        .describe(
          "Threads that a user has asked to follow. They also follow the latest so many that they wrote in, and that mention them.",
        ),
      storedFiles: integer(0).default(50_000).describe("A user's files, sent or not."),
      storedBytes: integer(0)
        .default(20 * 2 ** 30)
        .describe("The size of those files together."),
    })
    .prefault({})
    .describe(
      "What one user may have: `made`, `joined`, `friends`, `blocks`, `chatsPerPair`, `sentRequests`, `receivedRequests`, `openStreams`, `openReports`, `followedThreads`, `storedFiles` and `storedBytes`.",
    ),
};

declare module "../../auth/apps.js" {
  interface App extends SettingsOf<typeof quotaAppSettings> {}
}
