import { pino, type Logger } from "pino";

export type Log = Logger;

/** Errors keep only these fields: a driver's error also carries its query, and with it people's messages. */
const describeError = (error: unknown) =>
  error instanceof Error
    ? { message: error.message, code: (error as { code?: unknown }).code, stack: error.stack }
    : error;

export const createLog = (level: string): Log =>
  pino({ level, serializers: { err: describeError }, formatters: { level: (label) => ({ level: label }) } });
