export type DeviceTables = object;
