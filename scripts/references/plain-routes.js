// The HTTP routes that are not methods, and so are not in proto/.
import { schemaRef } from "./schemas.js";

export const json = (schema) => ({ "application/json": { schema } });
export const REFUSAL = { default: { $ref: "#/components/responses/Refusal" } };

/** A file may have any type, but client generators need one that they know. */
const FILE = { "application/octet-stream": { schema: { type: "string", format: "binary" } } };

const text = (place, name, description, required) => ({
  name,
  in: place,
  required,
  description,
  schema: { type: "string" },
});
const signedBy = (method) => text("query", "link", `Part of the \`url\` that \`${method}\` gives.`, true);

const lobbyPage = {
  operationId: "getLobbyPage",
  tags: ["Chat"],
  summary: "Reads a busy lobby's events, after a `lobbySignal`.",
  description: "Readers share pages, so one may begin before `afterSeq`. It is gzipped if `Accept-Encoding` allows.",
  security: [{ userToken: [] }],
  parameters: [
    text("path", "conversationId", "Such as `lobby:main`.", true),
    { name: "afterSeq", in: "query", schema: { type: "integer", format: "int64", minimum: 0, default: 0 } },
  ],
  responses: {
    200: {
      description: "A `Page`: as protobuf if `Accept` asks for that.",
      content: { ...json(schemaRef("Page")), "application/x-protobuf": {} },
    },
    ...REFUSAL,
  },
};

const upload = {
  operationId: "upload",
  tags: ["Chat"],
  summary: "Takes an attachment's bytes, once.",
  security: [],
  parameters: [signedBy("createUpload")],
  requestBody: { description: "Exactly the `size` that was declared, with any type.", content: FILE },
  responses: { 204: { description: "Stored. Now `send` it by its `attachmentId`." }, ...REFUSAL },
};

const download = (operationId, method, summary, content) => ({
  operationId,
  tags: ["Chat"],
  summary,
  security: [],
  parameters: [
    signedBy(method),
    text("header", "Range", "One range of bytes."),
    text("header", "If-Range", "An `ETag` that must match for `Range` to count."),
    text("header", "If-None-Match", "An `ETag` from an earlier answer."),
  ],
  responses: {
    200: { description: "The file. Only plain images, audio and video keep their own type.", content },
    206: { description: "The range.", content },
    304: { description: "The copy that the client has is still good." },
    416: { description: "The range lies outside the file." },
    ...REFUSAL,
  },
});

export const PLAIN_ROUTES = {
  "/v1/lobby/{conversationId}": { get: lobbyPage },
  "/v1/upload": { put: upload },
  "/v1/download": {
    get: download(
      "download",
      "getDownloadUrl",
      "Gives an attachment's bytes, while the link's user may see its message.",
      {
        ...FILE,
        "*/*": {},
      },
    ),
    head: download("describeDownload", "getDownloadUrl", "Gives the headers of a download."),
  },
  "/v1/avatar": {
    get: download("downloadAvatar", "getAvatarUrls", "Gives an avatar, while the link's user may see it.", {
      ...FILE,
      "image/webp": {},
    }),
    head: download("describeAvatar", "getAvatarUrls", "Gives the headers of an avatar."),
  },
};
