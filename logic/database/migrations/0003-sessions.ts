export const createSessionTables = () => Promise.resolve();
