// One batch can hold several apps' deliveries. An app sees, retries and drops only its own share of a dead letter.
import { hash } from "node:crypto";
import { z } from "zod";
import { QueueTooLong, type Queue } from "../../../common/bus/bus.js";
import { jobsIn, replayOf, shareOf } from "../../../common/bus/dead-letters.js";
import { DEAD_LETTERS, deliveryQueues } from "../../../common/bus/lanes.js";
import { DELAY_QUEUES, notifyQueue } from "../../../common/bus/notify-queues.js";
import { decode, encode } from "../../../common/codec/protobuf.js";
import { Refusal, tooLarge } from "../../../common/errors.js";
import { NotificationBatch } from "../../../proto/gen/tidings/internal/v1/notifier.js";
import { DeadLetter } from "../../../proto/gen/tidings/internal/v1/tiers.js";
import type { DeadLetterInfo, DeadLettersRequest } from "../../../proto/gen/tidings/v1/deliveries.js";
import { WHOLE_PAGE } from "../../api/costs.js";
import { fromCursor, nextCursor } from "../../api/cursors.js";
import { query, type Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import type { Deps } from "./deps.js";

/** RabbitMQ can only be read by taking each message and putting it back. More would outlast a call. */
const MAX_LETTERS = 1000;
const EVENTS_SHOWN = 20;

/** Resolves true to remove the app's share. */
type Visit = (share: DeadLetter) => boolean | Promise<boolean>;

export async function walkLettersOf(
  { bus, log }: Pick<Deps, "bus" | "log">,
  app: string,
  visit: Visit,
  maxLetters = MAX_LETTERS,
): Promise<void> {
  try {
    await bus.walk(DEAD_LETTERS, maxLetters, async (letter) => {
      const share = shareOf(letter, (each) => each === app);
      if (!share || !(await visit(share))) return false;
      const rest = shareOf(letter, (each) => each !== app);
      if (rest) await bus.publish(DEAD_LETTERS, rest);
      return true;
    });
  } catch (error) {
    if (error instanceof QueueTooLong)
      throw new Refusal("FULL", `The server has over ${maxLetters} dead letters. Use: tidings dead-letters replay`);
    log.warn({ err: error }, "could not go through the dead letters");
    throw new Refusal("UNAVAILABLE", "The dead letters cannot be read now. Try again.");
  }
}

/** Made from the content, so it stays when the letter is put back, or loses another app's share. */
const idOf = (share: DeadLetter) => hash("sha256", encode(DeadLetter, share), "base64url").slice(0, 22);

function infoOf(share: DeadLetter): DeadLetterInfo {
  const { queue, cause, batch, job } = share;
  const events = batch
    ? batch.deliveries.map(({ conversationId, seq }) => ({ conversationId, seq }))
    : jobsIn(share).map(({ conversationId, fromSeq }) => ({ conversationId, seq: fromSeq }));
  return {
    id: idOf(share),
    queue,
    cause,
    kind: job ? "notifications" : "deliveries",
    madeAt: job ? decode(NotificationBatch, job).queuedAt : batch!.madeAt,
    events: events.slice(0, EVENTS_SHOWN),
    eventCount: events.length,
  };
}

function queueOf({ installation }: Deps, { queue: name, job }: DeadLetter): Queue<unknown> {
  if (job) return DELAY_QUEUES.find((queue) => queue.name === name) ?? { ...notifyQueue("", true), name };
  const queues = Object.values(deliveryQueues(installation.partitions)).flat();
  // Its queue is gone if the number of partitions has been lowered since.
  return queues.find((queue) => queue.name === name) ?? queues[0]!;
}

async function requeue(deps: Deps, share: DeadLetter): Promise<void> {
  const content = replayOf(share);
  const queue = queueOf(deps, share);
  if (content) await deps.bus.publish(queue, decode(queue.codec, content));
}

async function remove(deps: Deps, { ids }: DeadLettersRequest, { app }: Caller, before?: typeof requeue) {
  if (ids.length > MAX_LETTERS) throw tooLarge("ids", MAX_LETTERS, "items");
  const wanted = new Set(ids);
  const found = new Set<string>();
  await walkLettersOf(deps, app.name, async (share) => {
    const id = idOf(share);
    if (!wanted.has(id)) return false;
    await before?.(deps, share);
    found.add(id);
    return true;
  });
  return { count: found.size };
}

type Position = [madeAt: number, id: string];
const positionOf = ({ madeAt, id }: DeadLetterInfo): Position => [madeAt, id];
const newestFirst = ([aTime, aId]: Position, [bTime, bId]: Position) =>
  bTime - aTime || Number(aId > bId) - Number(aId < bId);

/** Retrying and dropping are queries too, so that the backend's sends do not wait behind RabbitMQ. */
export const deadLetterHandlers = (deps: Deps): Handler[] => [
  query(["admin/listDeadLetters"], WHOLE_PAGE, async ({ cursor, limit }, { app }) => {
    const size = deps.limits.pageSize(limit);
    const after = fromCursor(cursor, z.tuple([z.number(), z.string()]));
    const byId = new Map<string, DeadLetterInfo>();
    await walkLettersOf(deps, app.name, (share) => {
      const info = infoOf(share);
      byId.set(info.id, info);
      return false;
    });
    const rows = [...byId.values()]
      .filter((info) => !after || newestFirst(after, positionOf(info)) < 0)
      .sort((a, b) => newestFirst(positionOf(a), positionOf(b)));
    const items = rows.slice(0, size);
    return { items, count: byId.size, nextCursor: nextCursor(rows, items, positionOf) };
  }),

  query(["admin/retryDeadLetters"], WHOLE_PAGE, (request, caller) => remove(deps, request, caller, requeue)),

  query(["admin/dropDeadLetters"], WHOLE_PAGE, (request, caller) => remove(deps, request, caller)),
];
