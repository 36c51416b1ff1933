export type SessionTables = object;
