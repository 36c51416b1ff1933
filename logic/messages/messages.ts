import { attachmentRows } from "../attachments/attachments.js";
import type { Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { moderatorsOf } from "../moderation/moderator.js";
import { Streams } from "../streams/streams.js";
import { gestureRows } from "./gestures.js";
import { editRows, recallRows } from "./revise.js";
import { sendRows } from "./send.js";

export function messageRows(context: Context): Row[] {
  const moderators = moderatorsOf(context);
  const streams = new Streams(context, moderators);
  return [
    ...sendRows(context, moderators, streams),
    ...editRows(context, moderators),
    ...recallRows(context),
    ...gestureRows(context),
    ...streams.rows,
    ...attachmentRows(context),
  ];
}
