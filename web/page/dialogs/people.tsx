// What the dialogs that list or ask for people share.
import type { ComponentChildren } from "preact";
import { Avatar, usePresence } from "../avatar.js";
import { nameOf, presenceOf } from "../format.js";

/** Without a `note`, it says whether the person is online. */
export function Person({ userId, note, children }: { userId: string; note?: string; children?: ComponentChildren }) {
  const presence = usePresence(userId);
  // Anyone may take any name, so the id is shown too.
  const name = nameOf(userId);
  return (
    <li class="person">
      <Avatar userId={userId} />
      <div class="two-lines">
        <bdi class="title">{name === userId ? name : `${name} (${userId})`}</bdi>
        <span class="preview">{note ?? presenceOf(presence)}</span>
      </div>
      {children && <div class="buttons">{children}</div>}
    </li>
  );
}

export const namesIn = (text: string) =>
  text
    .split(/[,，、]/)
    .map((name) => name.trim())
    .filter(Boolean);
