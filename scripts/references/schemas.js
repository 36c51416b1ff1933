// Messages as JSON Schema.
import { ScalarType } from "@bufbuild/protobuf";
import { isDataField, twinNameOf } from "../../dist/common/codec/data-json.js";
import { choicesOf, requiredIn } from "./constraints.js";
import { commentOn, mayBeAbsent, reachedFrom } from "./declarations.js";

const integer = (minimum, maximum) => ({ type: "integer", format: "int64", minimum, maximum });
const INT32 = integer(-(2 ** 31), 2 ** 31 - 1);
const UINT32 = integer(0, 2 ** 32 - 1);
const INT64 = integer(Number.MIN_SAFE_INTEGER, Number.MAX_SAFE_INTEGER);
const UINT64 = integer(0, Number.MAX_SAFE_INTEGER);
const FLOATING_POINT = { anyOf: [{ type: "number" }, { enum: ["NaN", "Infinity", "-Infinity"] }] };

const SCALARS = {
  [ScalarType.STRING]: { type: "string" },
  [ScalarType.BOOL]: { type: "boolean" },
  [ScalarType.BYTES]: { type: "string", contentEncoding: "base64" },
  [ScalarType.DOUBLE]: FLOATING_POINT,
  [ScalarType.FLOAT]: FLOATING_POINT,
  [ScalarType.INT32]: INT32,
  [ScalarType.SINT32]: INT32,
  [ScalarType.SFIXED32]: INT32,
  [ScalarType.UINT32]: UINT32,
  [ScalarType.FIXED32]: UINT32,
  [ScalarType.INT64]: INT64,
  [ScalarType.SINT64]: INT64,
  [ScalarType.SFIXED64]: INT64,
  [ScalarType.UINT64]: UINT64,
  [ScalarType.FIXED64]: UINT64,
};

export const schemaRef = (name) => ({ $ref: `#/components/schemas/${name}` });

const DATA_JSON =
  "In JSON only: `data` as an object. A result has it when the bytes spell one. In a request, `data` wins over it.";

function itemSchemaOf(field, refTo) {
  if (field.message) return refTo(field.message);
  if (field.enum) return { type: "string", enum: field.enum.values.map(({ name }) => name) };
  return { ...SCALARS[field.scalar], enum: choicesOf(field) };
}

function fieldSchemaOf(field, refTo) {
  const item = itemSchemaOf(field, refTo);
  if (field.fieldKind === "list") return { type: "array", items: item };
  if (field.fieldKind === "map") return { type: "object", additionalProperties: item };
  return item;
}

function schemaOf(message, refTo, rules) {
  const properties = message.fields.flatMap((field) => {
    const property = [field.jsonName, { ...fieldSchemaOf(field, refTo), description: commentOn(field) || undefined }];
    return isDataField(field) ? [property, [twinNameOf(field), schemaRef("JsonObject")]] : [property];
  });
  return { type: "object", description: commentOn(message), properties: Object.fromEntries(properties), ...rules };
}

/**
 * A request may omit most fields but not add any, and a result the reverse. So a message that is used as both has two
 * schemas.
 */
export function schemasOf(requests, results) {
  const read = reachedFrom(requests);
  const written = reachedFrom(results);
  const requestName = (message) => message.name + (written.has(message) ? "Input" : "");
  const requestRef = (message) => schemaRef(requestName(message));
  const resultRef = (message) => schemaRef(message.name);
  const required = ({ fields }) => fields.filter((field) => !mayBeAbsent(field)).map((field) => field.jsonName);
  const entries = [
    ["JsonObject", { type: "object", description: DATA_JSON, additionalProperties: true }],
    ...[...read].map((each) => [
      requestName(each),
      schemaOf(each, requestRef, { required: requiredIn(each), additionalProperties: false }),
    ]),
    ...[...written].map((each) => [each.name, schemaOf(each, resultRef, { required: required(each) })]),
  ];
  return { requestRef, schemas: Object.fromEntries(entries.sort(([a], [b]) => a.localeCompare(b, "en"))) };
}
