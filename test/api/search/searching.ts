import { chunks } from "../../../common/collections.js";
import { until, type Caller, type TestServer } from "../../support/index.js";

/** Every page of a search. */
export async function pagesOf(caller: Caller, params: object): Promise<any[]> {
  const pages = [await caller.call("search", params)];
  while (pages.at(-1).nextCursor)
    pages.push(await caller.call("search", { ...params, cursor: pages.at(-1).nextCursor }));
  return pages;
}

export const hitsOf = async (caller: Caller, params: object): Promise<any[]> =>
  (await pagesOf(caller, params)).flatMap(({ items }) => items);

let clientIds = 0;

/** Stores texts in order, far faster than single sends. */
export async function sendAll(backend: Caller, senderId: string, fields: object, texts: string[]): Promise<void> {
  for (const some of chunks(texts, 1000)) {
    const messages = some.map((text) => ({ senderId, message: { ...fields, clientId: `c${clientIds++}`, text } }));
    const { items } = await backend.call("sendBatch", { messages });
    expect(items.filter(({ error }: any) => error)).toEqual([]);
  }
}

/** More large messages than one search reads. Each has the words of "lime green", and not the phrase. */
export async function sendNearMisses(backend: Caller, senderId: string, address: object): Promise<void> {
  const fields = { ...address, data: Buffer.alloc(32_000).toString("base64") };
  for (let batch = 0; batch < 12; batch++) await sendAll(backend, senderId, fields, Array(50).fill("green lime"));
}

const BEHIND = `SELECT id FROM conversations c LEFT JOIN search_progress p ON p.conversation = c.conversation WHERE head >= 16
  AND (version IS NULL OR head >= indexed_seq + 16 OR revised_seq > followed_seq OR pruned_seq > dropped_seq)`;

export const indexed = (server: TestServer) =>
  until(
    "the index to catch up",
    async () => (await server.sql(BEHIND)).length === 0,
    () => server.sql(BEHIND),
  );

const blocksOf = (server: TestServer) =>
  server.sql("SELECT conversation, seq, oldest_at, newest_at, HEX(signature) AS hex FROM search_blocks ORDER BY 1, 2");

/** Once it has caught up, the index must equal one that is built from nothing but the log. */
export async function expectIndexOfLog(server: TestServer): Promise<void> {
  await indexed(server);
  const kept = await blocksOf(server);
  expect(kept).not.toEqual([]);
  await server.sql("DELETE FROM search_blocks");
  await server.sql("DELETE FROM search_progress");
  await indexed(server);
  expect(kept).toEqual(await blocksOf(server));
}
