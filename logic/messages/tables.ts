export type ContentTables = object;
