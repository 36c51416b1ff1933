// What to do about each problem that a diagnosis can find.

export const REMEDIES = {
  Database: "Check that the database runs and can be reached. Nothing can be sent until it answers.",
  Replica: "Repair the replica, or unset TIDINGS_MYSQL_REPLICA_URL and restart logic.",
  Redis: "Check that Redis runs, and TIDINGS_REDIS_URL. Nothing is lost: the nodes announce themselves again.",
  RabbitMQ: "Check that RabbitMQ runs and has no alarm, and TIDINGS_AMQP_URL. Deliveries wait in the outbox meanwhile.",
  "Data folder": "Run this as a user who may read TIDINGS_DATA_DIR.",
  fullDisk: "Free some space on that disk. Writes resume by themselves.",
  notRunning: "Start tidings standalone. For a cluster, set TIDINGS_MYSQL_URL.",
  lateOutbox: "They go once logic can publish. Check RabbitMQ, and logic's log.",
  lateFeed:
    "Start the backend that follows the feed, or repair its webhook. Items are dropped after the app's feedKeepMs.",
  noNode: (tier: string) => `Start tidings ${tier}. If one is running, its log says what it waits for.`,
  unreadQueue: "Start a push node. If one is running, its log says why it cannot take the queue.",
  longQueue: "Add push nodes, or look for a connect node that is slow to confirm.",
  deadLetters:
    "Read the cause under Deliveries in the console, or with: tidings dead-letters list. Fix it, and then retry.",
};

/** By the start of the dependency's name. */
const DEPENDENCY_REMEDIES = {
  "before-send hook": "Repair the hook. Users' messages are refused while it does not answer.",
  "feed webhook": "Repair the webhook. The feed waits for it, up to the app's feedKeepMs.",
  JWKS: "Check the app's jwks.url. Tokens that are signed with a new key are refused meanwhile.",
  "notification provider": "Check the provider's address and credentials, and try it with a test notification.",
  "attachment store": "Check the bucket or the folder, and the right to use it. Files cannot be moved meanwhile.",
  "RabbitMQ queue": "A spare queue stands in for it. If it will not come back, delete it, and Tidings makes it again.",
  "data folder's disk": REMEDIES.fullDisk,
};

export const remedyForDependency = (name: string) =>
  Object.entries(DEPENDENCY_REMEDIES).find(([start]) => name.startsWith(start))?.[1] ??
  "Check that it runs, and that the nodes can reach it.";

/** The app in a name such as `feed webhook of app shop` or `notification provider shop.apns`, or else "". */
export const appOfDependency = (name: string) =>
  (/ of app (\S+)$/.exec(name) ?? /^notification provider (\S+)\./.exec(name))?.[1] ?? "";
