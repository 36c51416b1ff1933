import { Refusal } from "../../common/errors.js";
import type { Kind } from "../../common/ids.js";
import { encode } from "../../common/wire.js";
import { Settings } from "../../proto/gen/tidings/v1/event.js";
import type { Caller } from "../calls/caller.js";
import { checkChoice, checkLooks } from "../calls/limits.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { POLICIES } from "../log/kinds.js";
import { decided } from "./moves.js";
import { requireRank, requireUnmanaged } from "./standing.js";

/** Checks the settings in a request, and returns those that it sets. */
export function settingsIn(settings: Settings, kind: Kind, caller: Caller): Settings {
  const { audience, expires } = POLICIES[kind];
  checkLooks(settings);
  if (settings.joinPolicy !== undefined) {
    checkChoice(
      "joinPolicy",
      settings.joinPolicy,
      audience === "topic" ? ["open", "invite"] : ["invite", "approval", "open"],
    );
  }
  if (settings.endsAt && !expires) throw new Refusal("WRONG_KIND", "Only a room has endsAt.");
  if (settings.keepEvents && audience !== "topic") throw new Refusal("WRONG_KIND", "Only a lobby has keepEvents.");
  if (settings.keepEvents !== undefined && audience === "topic" && !caller.isBackend)
    throw new Refusal("FORBIDDEN", "Only the backend sets keepEvents.");
  // The bytes are copied, because they are cached, and came as a view of a whole batch of calls.
  const own = { ...settings, data: settings.data && Uint8Array.from(settings.data) };
  return Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
}

export const settingsRows = ({ writer }: Context): Row[] => [
  writeRow(["chat/updateConversation", "admin/updateConversation"], (request, caller) => {
    const address = caller.addressIn(request);
    const changes = settingsIn(request.settings ?? {}, address.kind, caller);
    return writer.submit(address, {
      caller,
      decide({ state }) {
        requireRank(state, caller, "admin");
        const settings = { ...state.settings, ...changes };
        if (settings.joinPolicy !== state.settings.joinPolicy) requireUnmanaged(state, caller);
        const isSame = encode(Settings, settings).equals(encode(Settings, state.settings));
        return decided(state, { events: isSame ? [] : [{ updated: { settings } }] });
      },
    });
  }),
];
