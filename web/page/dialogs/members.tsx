import type { Conversation } from "@tidings/client";
import { useState } from "preact/hooks";
import { useApp } from "../app-context.js";
import { Form } from "../controls/action.js";
import { LoadMore, PAGE_ROWS } from "../controls/loading.js";
import { PictureButton } from "../controls/picture-button.js";
import { countOf, titleOf } from "../format.js";
import { useMembers } from "../members.js";
import { Dialog, type DialogProps } from "./dialog.js";
import { namesIn, Person } from "./people.js";

const ROLE_NAMES: Record<string, string | undefined> = { owner: "Owner", admin: "Admin" };
const rankOf = (role: string) => ["member", "admin", "owner"].indexOf(role);

function MemberList({ conversation }: { conversation: Conversation }) {
  const { confirm } = useApp();
  const [count, setCount] = useState(PAGE_ROWS);
  const { items, isComplete } = useMembers(conversation, count);
  const grow = () => Promise.resolve(setCount(items.length + PAGE_ROWS));
  const remove = (userId: string) =>
    confirm({
      title: `Remove ${userId}?`,
      text: "They will get no more of this conversation's messages.",
      action: "Remove",
      work: () => conversation.members.remove([userId]),
    });

  return (
    <>
      <ul>
        {items.map(({ userId, role }) => (
          <Person key={userId} userId={userId} note={ROLE_NAMES[role]}>
            {rankOf(conversation.info!.role) > rankOf(role) && (
              <button class="secondary" onClick={() => remove(userId)}>
                Remove
              </button>
            )}
          </Person>
        ))}
      </ul>
      {!isComplete && <LoadMore load={grow} position={items.length} />}
    </>
  );
}

export function MembersDialog({ conversation, onClose }: DialogProps & { conversation: Conversation }) {
  const { chat, open, confirm } = useApp();
  const { memberCount, role, managed, settings } = conversation.info!;
  const mayAdd = !managed && (role !== "member" || settings?.membersCanInvite);
  const leave = () =>
    confirm({
      title: `Leave “${titleOf(conversation, chat.userId)}”?`,
      text: "You will get no more of its messages.",
      action: "Leave",
      work: () => conversation.leave().then(() => open("")),
    });
  const footer = (
    <>
      <span class="preview">{countOf(memberCount, "member")}</span>
      {role !== "member" && <PictureButton label="Picture" work={(file) => conversation.setAvatar(file)} />}
      {!managed && (
        <button class="secondary danger" onClick={leave}>
          Leave
        </button>
      )}
    </>
  );

  return (
    <Dialog title="Members" onClose={onClose} footer={footer}>
      {mayAdd && (
        <Form
          fields={[{ label: "Add people", placeholder: "bob, carol" }]}
          action="Add"
          onSubmit={(names) => conversation.members.add(namesIn(names))}
        />
      )}
      <MemberList conversation={conversation} />
    </Dialog>
  );
}
