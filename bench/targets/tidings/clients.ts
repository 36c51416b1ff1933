import { digitsOf } from "../../stamped-frame.js";
import { peerOf, type Target, type TargetOptions } from "../../target.js";
import { BatchSender } from "./batch-sender.js";
import { binary } from "./binary.js";
import { TidingsClient } from "./client.js";
import { json } from "./json.js";

/** How to reach a running Tidings. */
export interface Endpoints {
  wsUrls: string[];
  adminUrl: string;
  grpcAddress: string;
  apiKey: string;
  /** In front of each user's number. */
  prefix: string;
  token(userId: string): string;
}

let connections = 0;

export function clientsOf(
  endpoints: Endpoints,
  { protocol, acks }: Pick<TargetOptions, "protocol" | "acks">,
): Pick<Target, "createGroup" | "connect" | "stop"> {
  const { wsUrls, apiKey, prefix } = endpoints;
  const backend = protocol === "grpc" ? new BatchSender(endpoints.grpcAddress, apiKey) : undefined;
  // The backend sends as users who are not connected, or each would get their own messages back.
  const senderPrefix = backend ? `${prefix}by-backend-` : prefix;
  return {
    async createGroup(members) {
      const response = await fetch(`${endpoints.adminUrl}/v1/admin/createGroup`, {
        method: "POST",
        headers: { authorization: `Bearer ${apiKey}` },
        body: JSON.stringify({ memberIds: members.map((user) => prefix + digitsOf(user)) }),
      });
      if (!response.ok) throw new Error(`createGroup failed: ${await response.text()}`);
      return { group: ((await response.json()) as { conversationId: string }).conversationId };
    },

    async connect(user, address, listener) {
      const url = new URL(wsUrls[user % wsUrls.length]!);
      const token = endpoints.token(prefix + digitsOf(user));
      const clientIdPrefix = `${(connections++).toString(36)}-`;
      const client = new TidingsClient(
        {
          url,
          protocol: protocol === "json" ? json : binary,
          prefix,
          senderPrefix,
          user,
          clientIdPrefix,
          token,
          address,
          acks,
        },
        listener,
      );
      await client.signedIn;
      if (!backend || "group" in address) return client;
      const send = backend.senderFor(user, senderPrefix + digitsOf(user), clientIdPrefix, listener);
      return {
        send: (number, time) => send(prefix + digitsOf(peerOf(user, address, number)), number, time),
        close: () => client.close(),
      };
    },

    stop: () => Promise.resolve(backend?.close()),
  };
}
