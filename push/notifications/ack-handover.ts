import { unqualify, type Qualified } from "../../common/ids.js";
import { coalesce } from "../../common/async/async.js";
import { NotificationJob } from "../../proto/gen/tidings/internal/v1/notifier.js";
import type { ConnectLink } from "../realtime/connect-links.js";
import type { SentBatch } from "../realtime/deliverer.js";
import type { NodeLocations } from "../online-cache/locations.js";

/** Messages that were written to some users. It holds no content. */
interface Written {
  app: string;
  conversationId: string;
  crowd: boolean;
  fromSeq: number;
  toSeq: number;
  users: string[];
  /** The users' locations start at `offset`. It is undefined if the messages went to every node. */
  locations: NodeLocations[] | undefined;
  offset: number;
}

/**
 * Remembers the messages that connect nodes have confirmed, until each node has stored its pending acks for them. If a
 * node dies before that, its users are notified. Asking a few times a second, and not for each batch, keeps the
 * database off the path of a delivery.
 */
export class AckHandover {
  private readonly written: Written[] = [];
  private readonly links = new Set<ConnectLink>();

  /** `queue` takes the jobs for the users of a node that ended, or did not answer. */
  constructor(private readonly queue: (jobs: NotificationJob[]) => Promise<unknown>) {}

  get size(): number {
    return this.written.length;
  }

  add({ links, parts }: SentBatch): void {
    if (links.size === 0) return;
    const before = this.written.length;
    for (const { planned, locations } of parts) {
      let offset = 0;
      for (const { group, write } of planned) {
        const { app, conversationId, crowd, seq: fromSeq } = group[0];
        const toSeq = group.findLast(({ notify }) => notify)?.seq;
        if (toSeq)
          this.written.push({ app, conversationId, crowd, fromSeq, toSeq, users: write.users, locations, offset });
        offset += write.users.length;
      }
    }
    if (this.written.length > before) for (const link of links) this.links.add(link);
  }

  /** Resolves when every message that was added before the call is in a node's stored acks or in a queued job. */
  readonly handOverAcks = coalesce(async () => {
    const written = this.written.splice(0);
    const links = [...this.links];
    this.links.clear();
    const answers = await Promise.all(links.map((link) => link.saveAcks()));
    const lost = new Set(links.filter((_link, i) => !answers[i]).map(({ node }) => node.incarnation));
    if (lost.size > 0) await this.queue(written.flatMap((each) => jobFor(each, lost)));
  });
}

function jobFor({ users, locations, offset, ...messages }: Written, lost: Set<string>): NotificationJob[] {
  const wasOnLostNode = (i: number) =>
    locations?.[offset + i]!.some(({ incarnation }) => lost.has(incarnation)) ?? true;
  const userIds = (users as Qualified[]).filter((_user, i) => wasOnLostNode(i)).map(unqualify);
  return userIds.length > 0 ? [NotificationJob.create({ ...messages, userIds, unlessOnline: true })] : [];
}
