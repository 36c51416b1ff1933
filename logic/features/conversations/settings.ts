import { integer, type SettingsOf } from "../../../common/config/settings.js";

export const conversationSettings = {
  inboxThreshold: integer(0)
    .default(1000)
    .describe("A user who is or was in more conversations than this gets an index of them."),
  maxDeliveredMembers: integer(0, 1000)
    .default(100)
    .describe("A group or room with up to this many members records who has received each message."),
};

declare module "../../core/settings.js" {
  interface LogicSettings extends SettingsOf<typeof conversationSettings> {}
}

export const conversationAppSettings = {
  closedRoomListMs: integer(0).default(86_400_000).describe("How long `Admin.listAll` goes on listing a closed room."),
};

declare module "../../auth/apps.js" {
  interface App extends SettingsOf<typeof conversationAppSettings> {}
}
