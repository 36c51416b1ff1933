import { readFileSync } from "node:fs";
import { COMMAND_SETTINGS } from "../../dist/cli/settings.js";
import { CATALOGUE, HTTP_CODES } from "../../dist/common/errors.js";
import { requiredIn } from "./constraints.js";
import { commentOn, messageNamed, serviceNamed } from "./declarations.js";
import { json, PLAIN_ROUTES, REFUSAL } from "./plain-routes.js";
import { schemaRef, schemasOf } from "./schemas.js";

const server = (setting, description) => ({
  url: `http://127.0.0.1:${COMMAND_SETTINGS.logic[setting].parse(undefined)}`,
  description,
});
const PUBLIC_PORT = server("httpPort", "The public port. It never accepts an API key.");
const ADMIN_PORT = server("adminPort", "The admin port, for the application's backend.");

const ACCESS = {
  Chat: {
    servers: [PUBLIC_PORT, ADMIN_PORT],
    security: [{ userToken: [] }, { apiKey: [], actingAs: [] }],
  },
  Admin: { servers: [ADMIN_PORT], security: [{ apiKey: [] }] },
};

const SECURITY_SCHEMES = {
  userToken: { type: "http", scheme: "bearer", bearerFormat: "JWT", description: "Signed by the app's backend." },
  apiKey: { type: "http", scheme: "bearer", description: "The app's API key. Only the admin port accepts it." },
  actingAs: {
    type: "apiKey",
    in: "header",
    name: "tidings-user",
    description: "With the API key: the user as whom the backend calls, percent-encoded.",
  },
};

function refusal() {
  const reasonsOf = (code) =>
    Object.entries(CATALOGUE).flatMap(([reason, [status]]) => (HTTP_CODES[status] === code ? [reason] : []));
  const codes = [...new Set(Object.values(HTTP_CODES))];
  return {
    description: `A refusal. ${codes.map((code) => `${code}: ${reasonsOf(code).join(", ")}.`).join(" ")}`,
    headers: { "Retry-After": { description: "In seconds, when a retry can help.", schema: { type: "integer" } } },
    content: json({ type: "object", properties: { error: schemaRef("Failure") }, required: ["error"] }),
  };
}

export function openApiDocument() {
  const services = Object.keys(ACCESS).map(serviceNamed);
  const methods = services.flatMap((service) => service.methods);
  const { schemas, requestRef } = schemasOf(
    methods.map(({ input }) => input),
    [...methods.map(({ output }) => output), ...["Failure", "FeedBatch"].map(messageNamed)],
  );
  const paths = methods.map((method) => {
    const service = method.parent.name;
    const post = {
      operationId: service.toLowerCase() + method.name,
      tags: [service],
      summary: commentOn(method),
      ...ACCESS[service],
      requestBody: { required: requiredIn(method.input) && true, content: json(requestRef(method.input)) },
      responses: {
        200: { description: commentOn(method.output), content: json(schemaRef(method.output.name)) },
        ...REFUSAL,
      },
    };
    return [`/v1/${service.toLowerCase()}/${method.localName}`, { post }];
  });

  const { version, license } = JSON.parse(readFileSync("package.json", "utf8"));
  return {
    openapi: "3.1.0",
    info: {
      title: "Tidings",
      version,
      description:
        "The HTTP API. A later release may add values to an enumeration. Generated from proto/ by: node scripts/references.js",
      license: { name: license, identifier: license },
    },
    servers: [PUBLIC_PORT],
    tags: services.map((service) => ({ name: service.name, description: commentOn(service) })),
    paths: { ...Object.fromEntries(paths), ...PLAIN_ROUTES },
    webhooks: {
      feed: {
        post: {
          operationId: "feed",
          summary: "The app's event feed, signed as Standard Webhooks prescribes.",
          requestBody: { content: json(schemaRef("FeedBatch")) },
          responses: { "2XX": { description: "Confirms the batch. After any other answer it comes again." } },
        },
      },
    },
    components: { securitySchemes: SECURITY_SCHEMES, responses: { Refusal: refusal() }, schemas },
  };
}
