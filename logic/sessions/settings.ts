export const sessionSettings = {};
export const sessionAppSettings = {};
