// The least role that may call each `Admin` method. A new method needs a place here.

export const LEAST_ROLES = {
  viewer: [
    ...["getConversation", "listAll", "findConversations", "listMembers", "getLobby"],
    ...["getProfiles", "listUsers", "findUsers", "listUserConversations", "listDevices", "listJobs", "getAvatarUrls"],
    ...["getPresence", "countOnline", "listOnline", "listSessions", "getUser", "listSanctioned", "getWordFilter"],
    ...["explain", "getUserActivity", "listProviders", "listDeadLetters", "getFeedStatus", "getTraffic", "getHealth"],
  ],
  moderator: [
    ...["pull", "getMessages", "search", "findMessage", "getDownloadUrl", "send", "recall", "pin"],
    ...["removeMembers", "silence", "ban", "unban", "signOut", "banUser", "silenceUser", "testNotification"],
    ...["tryWordFilter", "setWordFilter", "listReports", "resolveReport", "actOnReport"],
  ],
  admin: [
    ...["sendToMany", "broadcast", "createGroup", "createRoom", "createLobby", "updateConversation", "addMembers"],
    ...["setRole", "closeConversation", "deleteConversation", "updateProfile", "exportUser", "eraseUser"],
    ...["retryDeadLetters", "dropDeadLetters", "listOperatorSessions", "signOutOperator", "listAudit"],
  ],
  backend: ["sendBatch", "edit", "createConsoleLink"],
};

/** The methods that change nothing, by their names. */
export const ONLY_READS = /^(get|list|find|count|pull$|search$|explain$|export|try)/;
