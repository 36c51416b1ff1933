// Following a thread, and moving one's read mark in it.
import { Refusal } from "../../../common/errors.js";
import type { Empty } from "../../../proto/gen/tidings/v1/basics.js";
import type { FollowThreadRequest, MarkReadRequest } from "../../../proto/gen/tidings/v1/threads.js";
import type { Caller } from "../../auth/caller.js";
import { requireMember } from "../../core/model/permissions.js";
import { requireRoot } from "../../core/writer/find-message.js";
import type { Deps } from "./deps.js";
import { follow, followWrite, loadFollows, readThreadUpTo, unfollow } from "./follows.js";
import { FOLLOWED_THREADS } from "./quota.js";
import { requireHasThreads } from "./rules.js";

export function followThread({ writer, quotas }: Deps, request: FollowThreadRequest, caller: Caller): Promise<Empty> {
  const { threadSeq: rootSeq, remove } = request;
  const { user, userId } = caller;
  const ref = caller.conversationIn(request);
  requireHasThreads(ref);
  if (!rootSeq) throw new Refusal("INVALID_FIELD", "threadSeq is missing. It is the seq of the thread's root.");
  const check = quotas.check(caller, remove ? [] : [[FOLLOWED_THREADS]]);
  // The read mark of the row by which the caller has asked before, which then needs no more room.
  let askedReadSeq = -1;
  const stored = writer.submit(ref, {
    caller,
    seqs: [rootSeq],
    preload: check.preload,
    async load(db, { key }) {
      const [row] = await loadFollows(db, [{ conversation: key, root_seq: rootSeq, user }]);
      askedReadSeq = row?.reason === "asked" ? row.read_seq : -1;
      return undefined;
    },
    decide(context) {
      const { state, now } = context;
      requireMember(state, caller);
      requireRoot(context, caller, rootSeq);
      const hasAsked = askedReadSeq >= (state.members?.get(userId)?.joined_seq ?? 0);
      if (!remove && !hasAsked) check.take(FOLLOWED_THREADS);
      const update = remove ? unfollow : follow("asked", now, state.head);
      return { writes: [followWrite({ state, rootSeq, userId, update })], result: {} };
    },
  });
  return stored.finally(check.end);
}

export function markThreadRead({ writer }: Deps, request: MarkReadRequest, caller: Caller): Promise<Empty> {
  const { threadSeq: rootSeq, seq } = request;
  const ref = caller.conversationIn(request);
  requireHasThreads(ref);
  return writer.submit(ref, {
    caller,
    seqs: [rootSeq],
    decide(context) {
      const { state } = context;
      requireMember(state, caller);
      requireRoot(context, caller, rootSeq);
      const update = readThreadUpTo(Math.min(seq, state.head));
      return { writes: [followWrite({ state, rootSeq, userId: caller.userId, update })], result: {} };
    },
  });
}
