export const contentSettings = {};
export const contentAppSettings = {};
