import type { Row } from "../calls/rows.js";

export const feedRows = (): Row[] => [];
