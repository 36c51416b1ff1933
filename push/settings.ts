import { z } from "zod";
import { integer, processSettings, type SettingsOf } from "../common/config/settings.js";
import { notifySettings } from "./notifications/settings.js";
import { onlineSettings } from "./online-cache/settings.js";

export const pushSettings = {
  ...processSettings,
  ...onlineSettings,
  ...notifySettings,
  memberCacheSize: integer(1).default(2_000_000).describe("Memberships that a push node keeps in memory."),
  lobbyPullRate: integer(1).default(100).describe("Above this many events a second, a lobby signals and clients pull."),
  lobbyPushRate: integer(1).default(70).describe("Under this many events a second for 5 seconds, it pushes again."),
};

export const directPathSettings = {
  directPath: z
    .stringbool({ error: "must be true or false" })
    .default(true)
    .describe(
      "Whether deliveries come straight from logic while this node keeps up. Otherwise all go through RabbitMQ.",
    ),
};

export type PushSettings = SettingsOf<typeof pushSettings>;
