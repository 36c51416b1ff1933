// The methods that proto/ declares, as every transport and tier sees them.
import { NotifierDefinition } from "../../proto/gen/tidings/internal/v1/notifier.js";
import { RecordsDefinition } from "../../proto/gen/tidings/internal/v1/records.js";
import { InternalDefinition } from "../../proto/gen/tidings/internal/v1/tiers.js";
import { AdminDefinition } from "../../proto/gen/tidings/v1/admin.js";
import { ChatDefinition } from "../../proto/gen/tidings/v1/chat.js";
import { SessionDefinition } from "../../proto/gen/tidings/v1/socket.js";
import { descriptors } from "./descriptors.js";
import { Refusal } from "../errors.js";
import { jsonReader, jsonWriter } from "./json.js";
import { decode, type Codec } from "./protobuf.js";

export const SERVICES = {
  chat: ChatDefinition,
  admin: AdminDefinition,
  session: SessionDefinition,
  internal: InternalDefinition,
  notifier: NotifierDefinition,
  records: RecordsDefinition,
};
type ServiceName = keyof typeof SERVICES;

type Declared<S extends ServiceName> = (typeof SERVICES)[S]["methods"];
type Signatures = {
  [S in ServiceName]: { [M in keyof Declared<S> & string as `${S}/${M}`]: Declared<S>[M] };
};
type AllSignatures = Signatures["chat"] &
  Signatures["admin"] &
  Signatures["session"] &
  Signatures["internal"] &
  Signatures["notifier"] &
  Signatures["records"];

/** Such as `chat/send`. */
export type MethodKey = keyof AllSignatures;
export type RequestOf<K extends MethodKey> = ReturnType<AllSignatures[K]["requestType"]["decode"]>;
export type ResultOf<K extends MethodKey> = ReturnType<AllSignatures[K]["responseType"]["decode"]>;

export interface Method {
  key: MethodKey;
  service: ServiceName;
  name: string;
  grpcPath: string;
  request: Codec<object>;
  result: Codec<object>;
  requestFromJson(json: unknown): object;
  requestFromBytes(bytes: Uint8Array, read?: typeof decode): object;
  resultToJson(encoded: Uint8Array): string;
}

function methodsOf(service: ServiceName): Method[] {
  const { fullName, methods } = SERVICES[service];
  const codecs = methods as Record<string, { requestType: Codec<object>; responseType: Codec<object> }>;
  return descriptors.getService(fullName)!.methods.map(({ localName: name, name: grpcName, input, output }) => {
    const { requestType: request, responseType: result } = codecs[name]!;
    const toJson = jsonWriter(output);
    return {
      key: `${service}/${name}` as MethodKey,
      service,
      name,
      grpcPath: `/${fullName}/${grpcName}`,
      request,
      result,
      requestFromJson: jsonReader(input),
      requestFromBytes(bytes, read = decode) {
        try {
          return read(request, bytes);
        } catch (error) {
          throw new Refusal("MALFORMED", `The params are not a ${input.name}: ${(error as Error).message}.`);
        }
      },
      resultToJson: (encoded) => toJson(decode(result, encoded)),
    };
  });
}

export const METHODS: ReadonlyMap<string, Method> = new Map(
  (Object.keys(SERVICES) as ServiceName[]).flatMap(methodsOf).map((method) => [method.key, method]),
);

export const methodOf = (key: MethodKey): Method => METHODS.get(key)!;

export const unknownMethod = (name: string) =>
  new Refusal("UNKNOWN_METHOD", `There is no method ${JSON.stringify(name.slice(0, 64))}. See the API reference.`);
