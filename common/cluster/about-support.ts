// Release 0.1.0 cannot parse the id of a chat with `about`, and its blocks would not reach one. Its logic nodes would
// also drop the field from a request, and so store the message in the pair's main chat.
import { Refusal } from "../errors.js";
import { hasAbout } from "../ids.js";
import { isOfFirstRelease, type Cluster } from "./cluster.js";

interface Addressed {
  conversationId?: string;
  about?: string;
  message?: Addressed;
  messages?: Addressed[];
}

export const usesAbout = ({ conversationId = "", about, message, messages = [] }: Addressed): boolean =>
  Boolean(about) ||
  hasAbout(conversationId) ||
  (message !== undefined && usesAbout(message)) ||
  messages.some(usesAbout);

export const hasFirstReleaseNodes = (cluster: Cluster) =>
  (["connect", "logic", "push"] as const).some((tier) => cluster.nodes(tier).some(isOfFirstRelease));

export function requireAboutSupport(cluster: Cluster): void {
  if (hasFirstReleaseNodes(cluster))
    throw new Refusal("UNAVAILABLE", "A chat with about cannot be used until every node of release 0.1.0 has stopped.");
}
