// The users, devices and conversations of one random run, and the checks of them against the model.
import { Device, isOnlyInThread, LISTS, type Shown, shownOf } from "../../support/device.js";
import { type Caller, eventually, seqs, type TestServer } from "../../support/index.js";
import { changesTo, itemsOf, unlessShutOut } from "../../support/users.js";
import { readPart } from "../threads/scene.js";
import { expectedOf, modelledPart, newPlace, type Place, summaryOf } from "./model.js";

export const app = "aging";

/** Counts what a test has checked, so that it can tell that it was not idle. */
export const newTally = () => ({ syncs: 0, relists: 0, named: 0, formerChecked: 0, unreadThreads: 0, rootless: 0 });

export class Fixture {
  readonly places: Place[] = [];
  readonly devices: Device[];
  readonly backend: Caller;
  /** Each is a blocker's id, a space and the other's. */
  readonly blocks = new Set<string>();
  /** Drops in, says something and leaves, until they are erased. Then another takes their turn. */
  guest: { id: string; visited: Set<Place> };
  /** For each device, how far it could see in each conversation at its last sync. */
  private readonly synced = new Map<Device, Map<string, number>>();
  private readonly leftAt = new Map<string, number>();
  /** By the same keys: each root's summary at that time. */
  private readonly summariesAtLeaving = new Map<string, Map<number, object | undefined>>();

  constructor(
    readonly server: TestServer,
    readonly userIds: string[],
    private readonly actors: Caller[],
    private readonly tally: ReturnType<typeof newTally>,
  ) {
    this.devices = [...userIds, userIds[0]!].map((userId) => new Device(server, userId));
    this.backend = server.admin({ app });
    this.guest = this.newGuest();
  }

  newGuest() {
    return { id: this.server.users("guest")[0], visited: new Set<Place>() };
  }

  /** Users act through connections of their own, so that their devices learn of it like anyone else. */
  as(userId: string): Caller {
    return this.actors[this.userIds.indexOf(userId)]!;
  }

  async create(kind: string, ownerId: string, memberIds: string[]): Promise<void> {
    const { conversationId } = await this.as(ownerId).call(kind, { memberIds, open: true });
    const place = { ...newPlace(conversationId), head: 1 };
    const isReachable = (id: string) => !this.blocks.has(`${ownerId} ${id}`) && !this.blocks.has(`${id} ${ownerId}`);
    for (const userId of [ownerId, ...memberIds.filter(isReachable)]) place.joined.set(userId, 1);
    this.places.push(place);
  }

  chatOf(a: string, b: string): Place {
    const id = `private:${[a, b].sort().join(":")}`;
    if (!this.places.some((place) => place.id === id))
      this.places.push({ ...newPlace(id), joined: new Map([a, b].map((userId) => [userId, 0])) });
    return this.places.find((place) => place.id === id)!;
  }

  remove(place: Place, userIds: string[], seq: number): void {
    const summaries = new Map(place.messages.map((message) => [message.seq, summaryOf(place, message.seq)]));
    for (const userId of userIds.filter((each) => place.joined.delete(each))) {
      this.leftAt.set(`${userId} ${place.id}`, seq);
      this.summariesAtLeaving.set(`${userId} ${place.id}`, summaries);
      for (const key of place.follows.keys()) if (key.startsWith(`${userId} `)) place.follows.delete(key);
    }
  }

  async readHead(place: Place): Promise<void> {
    place.head = (await this.backend.call("getConversation", { conversationId: place.id })).maxSeq;
  }

  /** Syncs, and checks that exactly the conversations that moved are named. */
  async connect(device: Device): Promise<void> {
    const { userId } = device;
    const now = new Map(
      this.places.map(({ id, head, joined }) => [
        id,
        joined.has(userId) ? head : (this.leftAt.get(`${userId} ${id}`) ?? 0),
      ]),
    );
    const before = this.synced.get(device);
    const { reset, relist, conversations } = await device.connect();
    this.synced.set(device, now);
    expect(reset).toBe(false);
    if (!before) return;
    this.tally.syncs++;
    this.tally.relists += Number(relist);
    if (relist) return;
    const moved = [...now].filter(([id, seq]) => seq > (before.get(id) ?? 0)).map(([id]) => id);
    expect(conversations.map(({ conversation }: any) => conversation.conversationId).sort()).toEqual(moved.sort());
    this.tally.named += moved.length;
  }

  /** What is fetched afresh must equal the model, and each device must come to hold the same. */
  async check(device: Device): Promise<void> {
    const { userId } = device;
    const user = this.as(userId);
    const fresh = await itemsOf(user, "listConversations", { includeHidden: true, limit: 7 });
    const places = this.places.filter(
      ({ id, joined, hasHadMessage }) => joined.has(userId) && (hasHadMessage || !id.startsWith("private")),
    );
    expect(fresh.map((each) => each.conversationId).sort()).toEqual(places.map(({ id }) => id).sort());
    const counted = fresh.filter(({ muted, hidden }) => !muted && !hidden);
    expect(await user.call("getUnreadTotal")).toEqual({
      unread: counted.reduce((sum: number, { unread }) => sum + Number(unread), 0),
    });

    const threads = await itemsOf(user, "listThreads", { limit: 3 });
    expect(threads.filter(({ conversationId }) => !places.some(({ id }) => id === conversationId))).toEqual([]);
    this.tally.unreadThreads += threads.filter(({ unread }) => unread > 0).length;

    const conversations: Record<string, object> = {};
    for (const { conversationId: id, unread, mentioned, maxSeq, settings, pinned, muted, lastMessage } of fresh) {
      const messages = shownOf(await user.history(id));
      const parts = await this.readParts(user, id, messages, threads);
      expect({ messages: messages.map(modelledPart), unread, mentioned, ...parts }).toEqual(
        expectedOf(
          places.find((place) => place.id === id)!,
          userId,
          this.blocks,
        ),
      );
      expect(shownOf(lastMessage ? [lastMessage] : [])).toEqual(
        messages.filter((each) => !isOnlyInThread(each)).slice(-1),
      );
      conversations[id] = { messages, unread, maxSeq, name: settings?.name ?? "", pinned, muted };
    }
    const lists = await Promise.all(
      LISTS.map(async (list) => new Map((await changesTo(user, list, 0, 100)).map((item) => [item.id, item]))),
    );
    await eventually(async () => {
      await device.listen();
      expect(Object.values(device.lists)).toEqual(lists);
      expect(screenOf(device, fresh)).toEqual(conversations);
    });
    // A block hides the mark, which the device may have had before.
    for (const { conversationId, peerReadSeq } of fresh)
      if (peerReadSeq) expect(device.copies.get(conversationId)!.peerReadSeq).toBe(peerReadSeq);
    for (const place of this.places) if (!place.joined.has(userId)) await this.checkFormer(device, place);
  }

  /** The messages of the timeline and of each followed thread, read a few at a time. */
  private async readParts(user: Caller, conversationId: string, messages: Shown[], threads: any[]) {
    const read = async (part: object, from: "start" | "end") =>
      shownOf(await readPart(user, { conversationId, ...part }, from, 3));
    const timeline = messages.length > 0 ? await read({ timelineOnly: true }, "end") : [];
    this.tally.rootless += timeline.filter(isOnlyInThread).length;
    const followed = [];
    for (const { threadSeq, unread } of threads.filter((thread) => thread.conversationId === conversationId))
      followed.push({ threadSeq, unread, replies: seqs(await read({ threadSeq }, "start")) });
    return { timeline: seqs(timeline), followed: followed.sort((a, b) => a.threadSeq - b.threadSeq) };
  }

  /** A former member holds what they can still fetch. Only what was edited after they left may stay as it was. */
  private async checkFormer({ userId, copies }: Device, { id, messages, cleared }: Place): Promise<void> {
    const leftSeq = this.leftAt.get(`${userId} ${id}`);
    if (!leftSeq) return;
    const isCompared = ({ seq }: Shown) =>
      seq > (cleared.get(userId) ?? 0) &&
      !messages.some((each) => each.seq === seq && !each.recalled && (each.editedSeq ?? 0) > leftSeq);
    const fresh = shownOf((await unlessShutOut(this.as(userId).history(id))) ?? []);
    const summaries = this.summariesAtLeaving.get(`${userId} ${id}`)!;
    expect(fresh.map((each) => modelledPart(each).thread)).toEqual(fresh.map(({ seq }) => summaries.get(seq)));
    // A device that was told to relist never hears of a membership that began and ended while it was away.
    if (!copies.has(id)) return;
    // A reply that was edited after they left reaches a late device with no body, so it cannot be counted either.
    const hasHiddenReply = messages.some((each) => each.threadSeq && (each.editedSeq ?? 0) > leftSeq);
    const compared = (shown: Shown[]) =>
      shown.filter(isCompared).map((each) => (hasHiddenReply ? { ...each, thread: undefined } : each));
    expect({ id, messages: compared(copies.get(id)!.messages) }).toEqual({ id, messages: compared(fresh) });
    this.tally.formerChecked++;
  }
}

/** The device's own idea of its conversations. A private chat with no message is not listed. */
function screenOf({ copies, lists, userId }: Device, fresh: any[]): Record<string, object> {
  const isListed = (id: string) => !id.startsWith("private") || fresh.some((each) => each.conversationId === id);
  const entries = [...copies]
    .filter(([id, { isMember }]) => isMember && isListed(id))
    .map(([id, copy]) => {
      const {
        readSeq = 0,
        clearedSeq = 0,
        pinned = false,
        muted = false,
      } = lists.conversations!.get(id)?.preferences ?? {};
      const messages = copy.messages.filter(({ seq }) => seq > clearedSeq);
      const unread = messages.filter(
        (each) => each.seq > readSeq && each.senderId !== userId && !each.recalled && !isOnlyInThread(each),
      ).length;
      return [id, { messages, unread, maxSeq: copy.seq, name: copy.name, pinned, muted }];
    });
  return Object.fromEntries(entries);
}
