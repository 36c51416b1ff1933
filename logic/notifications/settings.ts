export const notificationAppSettings = {};
