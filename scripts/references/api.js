import { ScalarType } from "@bufbuild/protobuf";
import { CATALOGUE, CLOSE_CODES, HTTP_CODES } from "../../dist/common/errors.js";
import { requiredIn } from "./constraints.js";
import { commentOn, messageNamed, publicFiles, serviceNamed } from "./declarations.js";
import { code, page, table } from "./markdown.js";

const FIRST_FINAL_CLOSE_CODE = 4100;

const TRANSPORTS = `
| Transport | A call | Services | Credential |
| - | - | - | - |
| WebSocket, at \`/ws\` | JSON-RPC 2.0 with named params. With the subprotocol \`tidings.proto\`, a [ClientFrame](#clientframe) | Session, Chat | A user token in \`hello\` |
| HTTP, public port | \`POST /v1/chat/<method>\` | Chat | \`Authorization: Bearer <user token>\` |
| HTTP, admin port | \`POST /v1/admin/<method>\`, \`POST /v1/chat/<method>\` | Admin, Chat | \`Authorization: Bearer <API key>\` |
| gRPC | \`tidings.v1.<Service>/<Method>\`, with reflection | Chat, Admin, Feed | Either, as \`authorization\` metadata |

With the API key, a Chat call names its user, percent-encoded, in the header or metadata \`tidings-user\`. Lobby pages and
attachments have plain HTTP routes, which are in [openapi.json](openapi.json) with the rest of the HTTP API. The
admin port serves that file at \`/openapi.json\`, and the package has it as \`tidings/openapi.json\`.

In JSON, names are lowerCamelCase, integers are numbers, times are epoch milliseconds and \`bytes\` are base64. Zero, false
and empty lists are written out; an \`optional\` field or a message that is not set is left out. A request may leave out
any field that is not required, which means its zero value, and may use snake_case names and quoted integers. An unknown field is refused.

Beside each \`data\` field, JSON also has [\`dataJson\`](protocol.md#objects-in-data), for data that is an object.`;

const ERRORS = `
A refusal is a [Failure](#failure): JSON-RPC's \`error.data\`, HTTP's \`{"error": …}\`, or the first of gRPC's status
details. Act on \`reason\`. The message is often more exact than the one shown here.`;

const link = ({ name }) => `[${name}](#${name.toLowerCase()})`;

const meaningOf = (field) => commentOn(field) || (field.oneof && commentOn(field.message)) || "";

const scalarName = (scalar) => ScalarType[scalar].toLowerCase();

function itemTypeOf(field) {
  if (field.message) return link(field.message);
  if (field.enum) return `one of ${field.enum.values.map(({ name }) => code(name)).join(", ")}`;
  return scalarName(field.scalar);
}

function typeOf(field) {
  const item = itemTypeOf(field);
  if (field.fieldKind === "map") return `map of ${scalarName(field.mapKey)} to ${item}`;
  if (field.fieldKind === "list") return `list of ${item}`;
  if (requiredIn(field.parent)?.includes(field.jsonName)) return `required ${item}`;
  return field.proto.proto3Optional ? `optional ${item}` : item;
}

const serviceSection = (service) => [
  `## ${service.name} service`,
  commentOn(service),
  table(
    ["Method", "Params", "Result", "Does"],
    service.methods.map((method) => {
      const each = method.methodKind === "unary" ? "" : "stream of ";
      return [code(method.localName), each + link(method.input), each + link(method.output), commentOn(method)];
    }),
  ),
];

function messageSection(message) {
  const rows = message.fields.map((field) => [code(field.jsonName), typeOf(field), meaningOf(field)]);
  return [
    `### ${message.name}`,
    commentOn(message),
    rows.length > 0 ? table(["Field", "Type", "Meaning"], rows) : [],
    message.oneofs.map(({ fields }) => `At most one is set of ${fields.map((f) => code(f.jsonName)).join(", ")}.`),
  ];
}

export function apiPage() {
  const services = new Set([...["Session", "Chat"].map(serviceNamed), ...publicFiles.flatMap((file) => file.services)]);
  const notifications = messageNamed("Packet").fields.filter(({ name }) => name !== "reply");
  const messages = publicFiles.flatMap((file) => file.messages).sort((a, b) => a.name.localeCompare(b.name, "en"));
  const sections = [...services].map(({ name }) => `${name} service`);
  const contents = [...sections, "Notifications", "Errors", "Close codes", "Types"];

  return page("API reference", "proto/ and common/errors.ts", [
    contents.map((title) => `[${title}](#${title.toLowerCase().replace(" ", "-")})`).join(" · "),
    TRANSPORTS,
    [...services].map(serviceSection),
    "## Notifications",
    "The server sends these over WebSocket unasked: as JSON-RPC notifications, or each as a [Packet](#packet).",
    table(
      ["Method", "Params", "Meaning"],
      notifications.map((field) => [code(field.jsonName), typeOf(field), meaningOf(field)]),
    ),
    "## Errors",
    ERRORS,
    table(
      ["Reason", "Status", "HTTP", "Message"],
      Object.entries(CATALOGUE).map(([reason, [status, text]]) => [code(reason), status, HTTP_CODES[status], text]),
    ),
    "## Close codes",
    "When the server ends a WebSocket connection, the close frame's text is the reason.",
    table(
      ["Code", "Reason", "Reconnect"],
      Object.entries(CLOSE_CODES).map(([reason, n]) => [n, code(reason), n < FIRST_FINAL_CLOSE_CODE ? "yes" : "no"]),
    ),
    "## Types",
    messages.map(messageSection),
  ]);
}
