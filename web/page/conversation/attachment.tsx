import type { Attachment } from "@tidings/client";
import { useState } from "preact/hooks";
import { useAction } from "../controls/action.js";
import { useLoad } from "../controls/loading.js";
import { Icon, IconButton } from "../icons.js";
import { sizeOf } from "../format.js";
import type { MessageProps } from "./message-actions.js";

const MAX_SHOWN = { width: 360, height: 240 };

/** The room that a photo takes, so that nothing moves when it has loaded. */
function boxOf({ width, height }: Attachment) {
  if (!width || !height) return {};
  const scale = Math.min(1, MAX_SHOWN.width / width, MAX_SHOWN.height / height);
  return { width: Math.ceil(width * scale), height: Math.ceil(height * scale) };
}

export function AttachmentView({ conversation, message, onCancel }: MessageProps & { onCancel: () => void }) {
  const { run, busyProps } = useAction();
  const [imageUrl, setImageUrl] = useState("");
  const [isBroken, setBroken] = useState(false);
  const { seq, type, status, progress } = message;
  const { name, size, contentType, placeholder } = message.attachment!;

  // A thumbnail is a still picture, and a GIF is sent for its motion.
  const thumbnail = contentType !== "image/gif";
  const loadImage = async (signal: AbortSignal) => {
    const { url } = await conversation.getDownloadUrl(seq, { thumbnail, signal });
    // The placeholder stays until the picture can take its place in one step.
    const image = Object.assign(new Image(), { src: url });
    await image.decode().then(
      () => setImageUrl(url),
      () => setBroken(true),
    );
  };
  useLoad(type === "image" && seq > 0 && loadImage, []);
  // An image with no placeholder is shown as a file until it has loaded.
  const shownUrl = imageUrl || placeholder;

  // Download URLs are short-lived, so each click asks for a new one.
  async function download(): Promise<void> {
    const { url } = await conversation.getDownloadUrl(seq);
    Object.assign(document.createElement("a"), {
      href: url,
      download: name,
      target: "_blank",
      rel: "noreferrer",
    }).click();
  }

  return (
    <div class="attachment">
      <button disabled={!seq} title={`Download ${name}`} {...busyProps} onClick={() => void run(download)}>
        {shownUrl && !isBroken ? (
          <img src={shownUrl} alt={name} {...boxOf(message.attachment!)} onError={() => setBroken(true)} />
        ) : (
          <>
            <Icon name="file" />
            <span class="two-lines">
              <bdi class="title">{name}</bdi>
              <small>{sizeOf(size)}</small>
            </span>
          </>
        )}
      </button>
      {status === "sending" && (
        <div class="upload">
          <progress value={progress ?? 0} aria-label="Upload progress" />
          <IconButton name="close" label="Cancel upload" onClick={onCancel} />
        </div>
      )}
    </div>
  );
}
