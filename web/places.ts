// What `tidings dev` has from the start, for the page and its bot alike.
export const BOT_ID = "Herald";
export const LOBBY_ID = "lobby:main";
export const ROOM_ID = "room:arcade";
