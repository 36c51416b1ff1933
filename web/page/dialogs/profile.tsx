import { useApp } from "../app-context.js";
import { ActionButton, Form } from "../controls/action.js";
import { PictureButton } from "../controls/picture-button.js";
import { profileOf } from "../names.js";
import { Dialog, type DialogProps } from "./dialog.js";
import { Person } from "./people.js";

export function ProfileDialog({ onClose }: DialogProps) {
  const { account, userId } = useApp().chat;
  return (
    <Dialog title="Your profile" onClose={onClose}>
      <Form
        fields={[{ label: "Display name", placeholder: "How others see you" }]}
        action="Rename"
        onSubmit={(name) => account.updateProfile({ name })}
      />
      <ul>
        <Person userId={userId}>
          <PictureButton label="Choose a picture" work={(file) => account.setAvatar(file)} />
          {profileOf(userId)?.avatar && (
            <ActionButton work={() => account.updateProfile({ avatar: "" })}>Remove it</ActionButton>
          )}
        </Person>
      </ul>
    </Dialog>
  );
}
