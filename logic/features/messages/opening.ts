// The first message of a chat with `about` opens it. Nothing else does.
import { requireAboutSupport } from "../../../common/cluster/about-support.js";
import { mainChatOf, unqualify, type ConversationRef, type Qualified } from "../../../common/ids.js";
import type { Caller } from "../../auth/caller.js";
import type { ConversationState } from "../../core/model/state.js";
import { forbiddenWord, type WordFilter } from "../moderation/word-filter.js";
import { cappedCount, type Quota } from "../quotas/quota.js";
import type { QuotaCheck } from "../quotas/quotas.js";
import type { Deps } from "./deps.js";

/** It is counted for the id of the pair's main chat, in place of a user's. A deleted chat has no last message. */
const CHATS_PER_PAIR: Quota = {
  name: "chatsPerPair",
  unit: "chats with about",
  holder: "Two users",
  count: cappedCount((db, mainId, limit) =>
    db
      .selectFrom("conversations")
      .select("conversation")
      .where("id", ">", `${mainId}:` as Qualified)
      // `;` is the character after `:`, so this ends the ids that have the prefix.
      .where("id", "<", `${mainId};` as Qualified)
      .where("last_message_seq", ">", 0)
      .limit(limit),
  ),
};

/** The checks on a send to a chat with `about`, which apply only if it turns out to be the first. */
export class Opening {
  /** Its `preload` is for the command's `preloadIfUnopened`. */
  readonly check: QuotaCheck;
  private readonly pairId: string;

  constructor(
    private readonly deps: Pick<Deps, "quotas" | "cluster">,
    private readonly caller: Caller,
    ref: ConversationRef,
    private readonly filter: WordFilter | undefined,
  ) {
    this.pairId = unqualify(mainChatOf(ref));
    this.check = deps.quotas.check(caller, [[CHATS_PER_PAIR, [this.pairId]]]);
  }

  requireAllowed({ ref, lastMessageSeq }: ConversationState): void {
    if (lastMessageSeq > 0) return;
    requireAboutSupport(this.deps.cluster);
    // The other user may be shown `about`, and an id cannot be masked.
    if (!this.caller.viaApiKey && this.filter?.matchesIn(ref.about).length) throw forbiddenWord("about");
    this.check.take(CHATS_PER_PAIR, 1, this.pairId);
  }
}
