import type { Row } from "../calls/rows.js";

export const notificationRows = (): Row[] => [];
