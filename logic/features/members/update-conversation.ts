import { encode } from "../../../common/codec/protobuf.js";
import { Refusal } from "../../../common/errors.js";
import type { ConversationRef } from "../../../common/ids.js";
import { BYTES_PER_WORK_UNIT } from "../../../common/rate-limit.js";
import { Settings } from "../../../proto/gen/tidings/v1/event.js";
import { changeCost, OWN_QUERIES } from "../../api/costs.js";
import { command, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import { POLICIES } from "../../core/model/kinds.js";
import { checkChoice, validateProfileFields } from "../../core/model/limits.js";
import { isLobby, requireCanManage } from "../../core/model/permissions.js";
import type { ConversationState } from "../../core/model/state.js";
import { combine } from "../../core/writer/command.js";
import type { Db } from "../../database/database.js";
import {
  avatarWrites,
  conversationAvatarAddress,
  findAvatarUpload,
  requireUsable,
  uploadIdIn,
} from "../attachments/avatars/avatar-rows.js";
import type { UploadRow } from "../attachments/upload-rows.js";
import type { Deps } from "./deps.js";

/** Checks the settings in a request, and returns those that it sets. */
export function settingsIn(settings: Settings, ref: ConversationRef): Settings {
  const { joinPolicy, endsAt, keepEvents, capacity } = settings;
  validateProfileFields(settings);
  if (joinPolicy !== undefined)
    checkChoice("joinPolicy", joinPolicy, isLobby(ref) ? ["open", "invite"] : ["invite", "approval", "open"]);
  if (endsAt && !POLICIES[ref.kind].expires) throw new Refusal("WRONG_KIND", "Only a room has endsAt.");
  if (keepEvents && !isLobby(ref)) throw new Refusal("WRONG_KIND", "Only a lobby has keepEvents.");
  if (capacity && isLobby(ref)) throw new Refusal("WRONG_KIND", "A lobby has no capacity.");
  // The bytes are copied, because they will be cached, and are a view that keeps a whole batch of calls in memory.
  const own = { ...settings, data: settings.data && Uint8Array.from(settings.data) };
  return Object.fromEntries(Object.entries(own).filter(([, value]) => value !== undefined));
}

/** A time given in seconds would otherwise close the room at once. */
export function requireFutureEnd({ endsAt }: Settings, now: number): void {
  if (endsAt && endsAt <= now) throw new Refusal("INVALID_FIELD", "endsAt has passed. Give it in epoch milliseconds.");
}

function requireChangeable({ ref, meta, settings }: ConversationState, wanted: Settings, caller: Caller): void {
  const changesJoinPolicy = wanted.joinPolicy !== settings.joinPolicy;
  if (changesJoinPolicy && meta.managed)
    throw new Refusal("FORBIDDEN", "Nobody joins a managed conversation by themselves. Give it an owner first.");
  if (isLobby(ref) && !caller.isSystem && (changesJoinPolicy || wanted.keepEvents !== settings.keepEvents))
    throw new Refusal("FORBIDDEN", "Only the backend sets a lobby's joinPolicy and keepEvents.");
}

export const updateHandlers = ({ writer }: Deps): Handler[] => [
  command(["chat/updateConversation", "admin/updateConversation"], changeCost, (request, caller) => {
    const ref = caller.conversationIn(request);
    const changes = settingsIn(request.settings ?? {}, ref);
    let upload: UploadRow | undefined;
    const loadUpload = async (db: Db) => {
      upload = await findAvatarUpload(db, changes.avatar);
      return undefined;
    };
    return writer.submit(ref, {
      caller,
      load: uploadIdIn(changes.avatar) ? loadUpload : undefined,
      decide({ state, now }) {
        requireCanManage(state, caller, "admin");
        const settings = { ...state.settings, ...changes };
        requireChangeable(state, settings, caller);
        if (settings.endsAt !== state.settings.endsAt) requireFutureEnd(settings, now);
        const avatar = {
          address: conversationAvatarAddress(ref),
          before: state.settings.avatar,
          after: settings.avatar,
        };
        requireUsable(avatar, upload);
        const encoded = encode(Settings, settings);
        const isSame = encoded.equals(encode(Settings, state.settings));
        // However small the change, its event and the conversation's row both hold all the settings.
        caller.extraCost += OWN_QUERIES + (2 * encoded.length) / BYTES_PER_WORK_UNIT;
        return combine(state, { events: isSame ? [] : [{ updated: { settings } }], writes: avatarWrites(avatar) });
      },
    });
  }),
];
