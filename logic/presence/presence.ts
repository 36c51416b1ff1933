import type { Row } from "../calls/rows.js";

export const presenceRows = (): Row[] => [];
