export const feedSettings = {};
export const feedAppSettings = {};
