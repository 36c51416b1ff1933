// Messages as JSON Schema.
import { ScalarType } from "@bufbuild/protobuf";
import { commentOn, mayBeAbsent, reachedFrom } from "./declarations.js";

const SCALARS = {
  [ScalarType.STRING]: { type: "string" },
  [ScalarType.BOOL]: { type: "boolean" },
  [ScalarType.BYTES]: { type: "string", contentEncoding: "base64" },
  [ScalarType.UINT32]: { type: "integer", format: "int64", minimum: 0, maximum: 2 ** 32 - 1 },
  [ScalarType.UINT64]: { type: "integer", format: "int64", minimum: 0, maximum: Number.MAX_SAFE_INTEGER },
};

export const schemaRef = (name) => ({ $ref: `#/components/schemas/${name}` });

function schemaOf(message, refTo, rules) {
  const properties = message.fields.map((field) => {
    const item = field.message ? refTo(field.message) : SCALARS[field.scalar];
    const schema = field.fieldKind === "list" ? { type: "array", items: item } : item;
    return [field.jsonName, { ...schema, description: commentOn(field) || undefined }];
  });
  return { type: "object", description: commentOn(message), properties: Object.fromEntries(properties), ...rules };
}

/** A request may leave fields out but not add any, and a result the reverse: so a message used both ways has two. */
export function schemasOf(requests, results) {
  const [read, written] = [reachedFrom(requests), reachedFrom(results)];
  const requestName = (message) => message.name + (written.has(message) ? "Input" : "");
  const requestRef = (message) => schemaRef(requestName(message));
  const resultRef = (message) => schemaRef(message.name);
  const required = ({ fields }) => fields.filter((field) => !mayBeAbsent(field)).map((field) => field.jsonName);
  const entries = [
    ...[...read].map((each) => [requestName(each), schemaOf(each, requestRef, { additionalProperties: false })]),
    ...[...written].map((each) => [each.name, schemaOf(each, resultRef, { required: required(each) })]),
  ];
  return { requestRef, schemas: Object.fromEntries(entries.sort(([a], [b]) => a.localeCompare(b, "en"))) };
}
