import type { Conversation } from "@tidings/client";
import { useState } from "preact/hooks";
import { useApp } from "../app-context.js";
import { newClientId } from "../client-id.js";
import { Form } from "../controls/action.js";
import { Dialog, type DialogProps } from "./dialog.js";
import { namesIn } from "./people.js";

export function NewChatDialog({ onClose }: DialogProps) {
  const { chat, open } = useApp();
  const show = ({ id }: Conversation) => {
    onClose();
    open(id);
  };

  // A call that timed out may have made the group. With the same `clientId`, trying again does not make a second.
  const [clientIds] = useState(() => new Map<string, string>());
  async function createGroup(name: string, members: string): Promise<void> {
    const request = JSON.stringify([name, members]);
    if (!clientIds.has(request)) clientIds.set(request, newClientId());
    show(await chat.createGroup({ name, memberIds: namesIn(members), clientId: clientIds.get(request) }));
  }

  return (
    <Dialog title="New chat" onClose={onClose}>
      <Form
        fields={[
          { label: "Write to", placeholder: "A name, such as bob" },
          { label: "About", placeholder: "Optional: a separate chat, such as bike", isOptional: true },
        ]}
        action="Open chat"
        onSubmit={(userId, about) => show(chat.with(userId, { about }))}
      />
      <hr />
      <Form
        fields={[
          { label: "Group name", placeholder: "Weekend plans" },
          { label: "Members", placeholder: "bob, carol" },
        ]}
        action="Create group"
        onSubmit={createGroup}
      />
    </Dialog>
  );
}
