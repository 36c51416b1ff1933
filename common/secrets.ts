import { hash, timingSafeEqual } from "node:crypto";

/** Compares in constant time, so that the answer's timing tells nothing about `expected`. */
export const isSameSecret = (given: string, expected: string) =>
  timingSafeEqual(hash("sha256", given, "buffer"), hash("sha256", expected, "buffer"));
