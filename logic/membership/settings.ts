import { Refusal } from "../../common/errors.js";
import type { Address } from "../../common/ids.js";
import { encode } from "../../common/wire.js";
import { Settings } from "../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../calls/caller.js";
import { checkChoice, checkLooks } from "../calls/limits.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { POLICIES } from "../log/kinds.js";
import type { ConversationState } from "../log/state.js";
import { decided } from "./moves.js";
import { isLobby, requireRank } from "./standing.js";

/** Checks the settings in a request, and returns those that it sets. */
export function settingsIn(settings: Settings, address: Address): Settings {
  const { joinPolicy, endsAt, keepEvents, capacity } = settings;
  checkLooks(settings);
  if (joinPolicy !== undefined)
    checkChoice("joinPolicy", joinPolicy, isLobby(address) ? ["open", "invite"] : ["invite", "approval", "open"]);
  if (endsAt && !POLICIES[address.kind].expires) throw new Refusal("WRONG_KIND", "Only a room has endsAt.");
  if (keepEvents && !isLobby(address)) throw new Refusal("WRONG_KIND", "Only a lobby has keepEvents.");
  if (capacity && isLobby(address)) throw new Refusal("WRONG_KIND", "A lobby has no capacity.");
  // The bytes are copied, because they are cached, and came as a view of a whole batch of calls.
  const own = { ...settings, data: settings.data && Uint8Array.from(settings.data) };
  return Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
}

/** A time given in seconds would otherwise close the room at once. */
export function requireFutureEnd({ endsAt }: Settings, now: number): void {
  if (endsAt && endsAt <= now) throw new Refusal("INVALID_FIELD", "endsAt has passed. Give it in epoch milliseconds.");
}

function requireChangeable({ address, details, settings }: ConversationState, wanted: Settings, caller: Caller): void {
  const changesDoor = wanted.joinPolicy !== settings.joinPolicy;
  if (changesDoor && details.managed)
    throw new Refusal("FORBIDDEN", "Nobody joins a managed conversation by themselves. Give it an owner first.");
  if (isLobby(address) && !caller.isBackend && (changesDoor || wanted.keepEvents !== settings.keepEvents))
    throw new Refusal("FORBIDDEN", "Only the backend sets a lobby's joinPolicy and keepEvents.");
}

export const settingsRows = ({ writer }: Context): Row[] => [
  writeRow(["chat/updateConversation", "admin/updateConversation"], (request, caller) => {
    const address = caller.addressIn(request);
    const changes = settingsIn(request.settings ?? {}, address);
    return writer.submit(address, {
      caller,
      decide({ state, now }) {
        requireRank(state, caller, "admin");
        const settings = { ...state.settings, ...changes };
        requireChangeable(state, settings, caller);
        if (settings.endsAt !== state.settings.endsAt) requireFutureEnd(settings, now);
        const isSame = encode(Settings, settings).equals(encode(Settings, state.settings));
        return decided(state, { events: isSame ? [] : [{ updated: { settings } }] });
      },
    });
  }),
];
