import type { Conversation, Presence } from "@tidings/client";
import { useEffect, useState } from "preact/hooks";
import { Icon, type IconName } from "./icons.js";
import { useApp } from "./app-context.js";
import { peerOf } from "./format.js";
import { nameOf, profileOf } from "./names.js";

const KIND_ICONS: Record<string, IconName | undefined> = { lobby: "lobby", room: "room", group: "friends" };
const letters = new Intl.Segmenter();

/** The same name always gets the same colour. */
export const hueOf = (name: string) =>
  Array.from(name).reduce((hue, char) => (hue * 31 + char.codePointAt(0)! * 47) % 360, 0);

/** Watches someone's presence. Without a connection it is unknown, because what was last heard may have changed. */
export function usePresence(userId: string | undefined): Presence | undefined {
  const { chat } = useApp();
  useEffect(() => (userId ? chat.people.subscribe([userId]) : undefined), [userId]);
  return userId && chat.state === "online" ? chat.people.presenceOf(userId) : undefined;
}

/** Covers the letter or the icon behind it. The page loads only uploaded avatars, and none from other sites. */
function Picture({ avatar = "" }: { avatar?: string }) {
  const { chat } = useApp();
  const [brokenUrl, setBrokenUrl] = useState("");
  const url = avatar.startsWith("tidings:") ? chat.avatarUrl(avatar) : undefined;
  return url && url !== brokenUrl ? <img src={url} alt="" loading="lazy" onError={() => setBrokenUrl(url)} /> : null;
}

export function Avatar({ userId, showsPresence = true }: { userId: string; showsPresence?: boolean }) {
  const isOnline = usePresence(showsPresence ? userId : undefined)?.online;
  return (
    <span class="avatar" style={{ "--hue": hueOf(userId) }}>
      <span aria-hidden="true">{letters.segment(nameOf(userId)).containing(0)?.segment.toUpperCase()}</span>
      <Picture avatar={profileOf(userId)?.avatar} />
      {isOnline && <span class="online" role="img" aria-label="online" />}
    </span>
  );
}

export function ConversationAvatar({ conversation }: { conversation: Conversation }) {
  const { chat } = useApp();
  const icon = KIND_ICONS[conversation.id.split(":")[0]!];
  if (!icon) return <Avatar userId={peerOf(conversation.id, chat.userId)!} />;
  return (
    <span class="avatar place" style={{ "--hue": hueOf(conversation.id) }}>
      <Icon name={icon} />
      <Picture avatar={conversation.info?.settings?.avatar} />
    </span>
  );
}
