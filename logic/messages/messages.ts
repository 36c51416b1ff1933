import type { Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { gestureRows } from "./gestures.js";
import { reviseRows } from "./revise.js";
import { sendRows } from "./send.js";

export const messageRows = (context: Context): Row[] => [
  ...sendRows(context),
  ...reviseRows(context),
  ...gestureRows(context),
];
