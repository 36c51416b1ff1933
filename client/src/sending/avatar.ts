import type { CallOptions } from "../base/task-scope.js";
import type { Context } from "../connection/context.js";
import { checkFile, putFile, type UploadFile } from "./upload.js";

/** Enough for a phone's photo on a slow network. */
const AVATAR_TIMEOUT_MS = 5 * 60_000;

/** Uploads an avatar for a conversation, or with "" for this user, and gives it to `set`. */
export function setAvatar<Result>(
  context: Context,
  { conversationId, file }: { conversationId: string; file: UploadFile },
  options: CallOptions | undefined,
  set: (avatar: string, limits: CallOptions) => Promise<Result>,
): Promise<Result> {
  const { connection, tasks } = context;
  return tasks.run({ timeoutMs: AVATAR_TIMEOUT_MS, ...options }, async (signal) => {
    checkFile(file);
    const { url, avatar } = await connection.call(
      "createUpload",
      { conversationId, avatar: true, size: file.size },
      { signal },
    );
    // The server reads an avatar as it arrives, so a refusal says what is wrong with the picture.
    await putFile(context, { url, file, signal, onBytes: () => undefined }, () => true);
    return set(avatar!, { signal });
  });
}
