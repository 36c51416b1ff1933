/** The same for every Node server here: the image's setting for Tidings, and the best measured one for Socket.IO. */
export const NODE_TUNING = ["--max-semi-space-size=64"];

/** A client that must acknowledge what it gets does so for all that has come in this time. */
export const ACK_DELAY_MS = 1000;

/** Of `users` in a ring, each writes to the next `peers` in turn. */
export interface Ring {
  users: number;
  peers: number;
}

/** A user, a ring of users, or a group that `createGroup` made. Users are numbered from 0. */
export type Address = { user: number } | Ring | { group: string };

export const peerOf = (user: number, address: { user: number } | Ring, number: number) =>
  "user" in address ? address.user : (user + 1 + (number % address.peers)) % address.users;

/** What one user's connection reports. */
export interface Listener {
  /** The server has stored one more of this user's messages. */
  acknowledged(): void;
  /** A text arrived at `now` ticks, and starts at `bytes[at]`. The bytes are valid only during the call. */
  received(bytes: Uint8Array, at: number, now: number): void;
  failed(problem: string): void;
}

export interface Client {
  /** Sends this user's text of that number to the client's address, stamped with `time` in ticks. */
  send(number: number, time: number): void;
  close(): void;
}

/** Tells another driver process how to connect: `module` exports `connector`, which makes a `connect` from `where`. */
export interface ConnectorRef {
  module: string;
  where: unknown;
}

/** A server to measure. */
export interface Target {
  /** Every process whose CPU time counts, the database included. */
  readonly processes: { name: string; pid: number }[];
  /** One for each process that holds connections. */
  readonly connectors: ConnectorRef[];
  /** A group's message does not come back to its sender. */
  readonly sendsNoOwnCopy?: boolean;
  /** The server leaves it to clients to put messages in order, so a late one is counted and fails nothing. */
  readonly mayReorder?: boolean;
  createGroup(members: number[]): Promise<Address>;
  /** Resolves when the user is signed in and will get every message. */
  connect: (user: number, address: Address, listener: Listener) => Promise<Client>;
  /** How many messages the store holds, where that can be seen. */
  countStored?(): Promise<number>;
  /** Stores one message in each conversation of a ring, as sends would, where that is much quicker than sending. */
  seed?(ring: Ring): Promise<void>;
  /** Those who connect from now on use this protocol. */
  switchTo?(protocol: TargetOptions["protocol"]): void;
  /** Makes the server forget what it has cached of conversations. */
  coolDown?(): Promise<void>;
  stop(): Promise<void>;
}

export interface TargetOptions {
  /** For Tidings. With `grpc`, a backend sends in batches, and users only listen. */
  protocol: "binary" | "json" | "grpc";
  /** For Tidings: clients promise to acknowledge what they get, and do. */
  acks: boolean;
  /** How many processes hold connections, for a server that would use several. */
  socketProcesses?: number;
  bufferPoolMib?: number;
  /** Where to write a CPU profile of each process. */
  profileDir?: string;
}
