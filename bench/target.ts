/** A user, or a group that `createGroup` made. Users are numbered from 0. */
export type Address = { user: number } | { group: string };

/** What one user's connection reports. */
export interface Listener {
  /** The server has stored one more of this user's messages. */
  acknowledged(): void;
  /** A text arrived at `now` ticks, and starts at `bytes[at]`. The bytes are valid only during the call. */
  received(bytes: Uint8Array, at: number, now: number): void;
  failed(problem: string): void;
}

export interface Client {
  /** Sends this user's stamped text of that number to the client's address. */
  send(number: number): void;
  close(): void;
}

/** A server to measure, started on empty data for one run. */
export interface Target {
  /** Every process whose CPU time counts, the database included. */
  readonly processes: { name: string; pid: number }[];
  createGroup(members: number[]): Promise<Address>;
  /** Resolves when the user is signed in and will get every message. */
  connect(user: number, address: Address, listener: Listener): Promise<Client>;
  /** How many records the store holds. Each message adds one. */
  countStored(): Promise<number>;
  stop(): Promise<void>;
}

export interface TargetOptions {
  protocol: "binary" | "json";
  /** Where to write a CPU profile of each process. */
  profileDir?: string;
}
