export const createContentTables = () => Promise.resolve();
