import { Refusal } from "../../common/errors.js";
import { SYSTEM, type Address } from "../../common/ids.js";
import { coalesce } from "../../common/waiting.js";
import type { Caller } from "../calls/caller.js";
import type { Database } from "../database/database.js";
import { POLICIES } from "../log/kinds.js";
import { loadMemberRows, loadStates, standingOf, type MemberRow } from "../log/load.js";
import type { ConversationState } from "../log/state.js";
import { requireMember } from "../membership/standing.js";

/** A conversation, and the events of it that one caller may see. The range is empty when `minSeq` is above `maxSeq`. */
export interface View {
  state: ConversationState;
  readerId: string;
  row: MemberRow | undefined;
  minSeq: number;
  maxSeq: number;
  /** The event that ended the reader's membership, or 0. */
  leftSeq: number;
}

const hasRange = ({ address }: ConversationState, readerId: string) =>
  readerId !== SYSTEM && POLICIES[address.kind].audience === "members";

/** For a reader who is known to be, or to have been, in the conversation. */
export function viewOf(state: ConversationState, readerId: string, row: MemberRow | undefined): View {
  const { from_seq = 0, to_seq = 0 } = hasRange(state, readerId) ? row! : {};
  return {
    state,
    readerId,
    row,
    minSeq: Math.max(from_seq, 1 + Math.max(state.floorSeq, state.prunedSeq, row?.cleared_seq ?? 0)),
    maxSeq: Math.min(state.head, to_seq || Infinity),
    leftSeq: to_seq,
  };
}

type Loaded = [ConversationState, MemberRow | undefined];

/** Reads never use the writer's cache. Each asks the database, in one batch with the others that are waiting. */
export class Views {
  private waiting: [Address, string][] = [];

  constructor(private readonly database: Database) {}

  /** Reflects every change that was acknowledged before the call. Refuses a caller who may see nothing. */
  async open(address: Address, caller: Caller): Promise<View> {
    const [state, row] = await this.load(address, caller.userId);
    if (hasRange(state, caller.userId)) {
      if (!row || row.from_seq <= state.floorSeq) throw new Refusal("NOT_FOUND");
    } else if (!caller.isBackend || state.head === 0) {
      requireMember(state, caller);
    }
    return viewOf(state, caller.userId, row);
  }

  /** The state, with one user's standing loaded. It refuses nobody. */
  async load(address: Address, userId: string): Promise<Loaded> {
    const place = this.waiting.push([address, userId]) - 1;
    return (await this.loadWaiting())[place]!;
  }

  private readonly loadWaiting = coalesce(async (): Promise<Loaded[]> => {
    const { waiting } = this;
    this.waiting = [];
    const states = await loadStates(
      this.database.reads,
      waiting.map(([address]) => address),
    );
    const rows = await loadMemberRows(
      this.database.reads,
      waiting.map(([, userId], i) => [states[i]!, userId]),
    );
    return states.map((state, i) => {
      state.setMember(waiting[i]![1], standingOf(rows[i]));
      return [state, rows[i]];
    });
  });
}
