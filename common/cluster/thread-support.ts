// A logic node of release 0.1.0 would drop `threadSeq` from a request, and so store a plain message or move the
// conversation's read mark. It would also take a reply out of its thread whenever it stored an edit or a reaction.
import { Refusal } from "../errors.js";
import { isOfFirstRelease, type Cluster } from "./cluster.js";

interface Threaded {
  threadSeq?: number;
  message?: Threaded;
  messages?: Threaded[];
}

export const usesThreads = ({ threadSeq, message, messages = [] }: Threaded): boolean =>
  Boolean(threadSeq) || (message !== undefined && usesThreads(message)) || messages.some(usesThreads);

export function requireThreadSupport(cluster: Cluster): void {
  if (cluster.nodes("logic").some(isOfFirstRelease))
    throw new Refusal("UNAVAILABLE", "Threads cannot be used until every logic node of release 0.1.0 has stopped.");
}
