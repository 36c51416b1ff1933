export const createDeviceTables = () => Promise.resolve();
