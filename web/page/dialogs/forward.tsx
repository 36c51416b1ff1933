import type { Conversation, Message } from "@tidings/client";
import { useApp } from "../app-context.js";
import { ConversationAvatar } from "../avatar.js";
import { Form } from "../controls/action.js";
import { usePages } from "../controls/loading.js";
import { titleOf } from "../format.js";
import { Dialog, type DialogProps } from "./dialog.js";

export function ForwardDialog({ message, onClose }: DialogProps & { message: Message }) {
  const { chat, open } = useApp();
  const [shown, more] = usePages(chat.conversations.filter(({ info }) => info?.state === "member"));
  function forwardTo(conversation: Conversation): void {
    // A failure shows on the message, in the conversation that now opens.
    conversation.send({ forwardOf: message }).catch(() => undefined);
    onClose();
    open(conversation.id);
  }
  return (
    <Dialog title="Forward" onClose={onClose}>
      <Form
        fields={[{ label: "To a person", placeholder: "A name, such as bob" }]}
        action="Forward"
        onSubmit={(userId) => forwardTo(chat.with(userId))}
      />
      <ul>
        {shown.map((conversation) => {
          const title = titleOf(conversation, chat.userId);
          return (
            <li key={conversation.id} class="person">
              <ConversationAvatar conversation={conversation} />
              <div class="two-lines">
                <bdi class="title">{title}</bdi>
              </div>
              <button class="secondary" aria-label={`Send to ${title}`} onClick={() => forwardTo(conversation)}>
                Send
              </button>
            </li>
          );
        })}
      </ul>
      {more}
    </Dialog>
  );
}
