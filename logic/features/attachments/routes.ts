import { parseConversationRef } from "../../../common/ids.js";
import { OWN_QUERIES } from "../../api/costs.js";
import { route, type Route } from "../../api/route.js";
import { isAvatar } from "./avatars/avatar-rows.js";
import type { AvatarMaker } from "./avatars/avatar-uploads.js";
import type { Deps } from "./deps.js";
import { fileOf, readerNamed, serve, visibleAttachment } from "./download.js";
import type { SignedUrls } from "./signed-urls.js";
import type { FileStore } from "./store.js";
import { receive } from "./upload.js";

export const fileRoutes = (
  deps: Deps,
  urls: SignedUrls,
  requireStore: () => FileStore,
  avatars: AvatarMaker | undefined,
): Route[] => [
  route({
    methods: ["PUT"],
    url: "/v1/upload",
    budget: "files",
    cost: OWN_QUERIES,
    identify: ({ query }) => urls.read("upload", query.link),
    async handle({ id }, { raw }, reply) {
      try {
        await receive(deps, requireStore(), id, raw, (upload) =>
          isAvatar(upload) ? avatars!.make(upload) : undefined,
        );
      } finally {
        // Drains the body, since a client that is still sending would not read the refusal.
        raw.resume();
      }
      return reply.code(204).send();
    },
  }),

  route({
    methods: ["GET", "HEAD"],
    url: "/v1/download",
    budget: "files",
    cost: OWN_QUERIES,
    identify: ({ query }) => urls.read("download", query.link),
    async handle(claims, _request, reply) {
      const { app, conversationId, seq, thumbnail } = claims;
      const caller = await readerNamed(deps, claims);
      const attachment = await visibleAttachment(deps, parseConversationRef(app, conversationId), caller, seq);
      return serve(deps, requireStore(), fileOf(attachment, thumbnail), reply);
    },
  }),
];
