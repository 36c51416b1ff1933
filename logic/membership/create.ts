import { createHmac, randomBytes } from "node:crypto";
import { Refusal } from "../../common/errors.js";
import { checkId, parseAddress, type Kind } from "../../common/ids.js";
import type { CreateRequest, CreateResponse } from "../../proto/gen/tidings/v1/groups.js";
import type { Caller } from "../calls/caller.js";
import { writeRow, type Row } from "../calls/rows.js";
import type { Context } from "../context.js";
import { POLICIES } from "../log/kinds.js";
import { DEFAULT_SETTINGS } from "../log/state.js";
import { groupListWrites, requireRoom } from "./moves.js";
import { settingsIn } from "./settings.js";

const ID_BYTES = 12;

/** Looks random, and is the same for a retry: one with the same `clientId`, or one that connect sent again. */
function idFor(caller: Caller, clientId: string, secret: string): string {
  const attempt = clientId ? checkId("clientId", clientId) : caller.session && `\n${caller.session}\n${caller.tag}`;
  const bytes = attempt
    ? createHmac("sha256", secret).update(`conversation\n${caller.user}\n${attempt}`).digest()
    : randomBytes(ID_BYTES);
  return bytes.toString("hex", 0, ID_BYTES);
}

/** With `mayReuse`, a closed conversation's id begins a new one. Otherwise an id that was ever used is left as it is. */
export function create(
  context: Context,
  kind: Kind,
  request: CreateRequest,
  caller: Caller,
  mayReuse = request.id !== "",
): Promise<CreateResponse> {
  const { writer, limits, installation } = context;
  if (!caller.isBackend && (request.id || request.ownerId))
    throw new Refusal("FORBIDDEN", "Only the backend may choose an id or an owner.");
  const id = request.id ? checkId("id", request.id) : idFor(caller, request.clientId, installation.secret);
  const address = parseAddress(caller.app.name, `${kind}:${id}`);
  const isLobby = POLICIES[kind].audience === "topic";
  const settings = {
    ...DEFAULT_SETTINGS,
    ...((request.open || isLobby) && { joinPolicy: "open" }),
    ...settingsIn({ ...request.settings, name: request.name || request.settings?.name }, kind, caller),
  };
  const ownerId = caller.userId || (request.ownerId && checkId("ownerId", request.ownerId));
  const memberIds = [...new Set([ownerId, ...limits.ids("memberIds", request.memberIds)])].filter(Boolean);
  const managed = !ownerId && !isLobby && settings.joinPolicy === "invite";
  const result = { conversationId: address.id };

  return writer.submit(address, {
    caller,
    userIds: memberIds,
    decide({ state }) {
      if (state.head > 0 && !(mayReuse && state.details.closed)) return { result };
      requireRoom(state, memberIds.length, settings.capacity, context.settings);
      return {
        events: [{ created: { settings, ownerId, memberIds, managed } }],
        writes: groupListWrites(state, memberIds, false),
        result,
      };
    },
  });
}

export const createRows = (context: Context): Row[] => [
  writeRow(["chat/createGroup", "admin/createGroup"], (request, caller) => create(context, "group", request, caller)),
  writeRow(["chat/createRoom", "admin/createRoom"], (request, caller) => create(context, "room", request, caller)),
  writeRow(["admin/createLobby"], (request, caller) => create(context, "lobby", request, caller)),
];
