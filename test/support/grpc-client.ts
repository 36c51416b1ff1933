import { Client, credentials, Metadata, type ServiceError } from "@grpc/grpc-js";
import { Caller, CallError } from "./caller.js";
import { decode, findMethod, withoutNulls } from "./schema.js";
import { WAIT_MS } from "./wait.js";

const asIs = (bytes: Buffer) => bytes;

/** An error without status details did not come from the catalogue, and has no `reason`. */
function toCallError(error: ServiceError): CallError {
  const [details] = error.metadata.get("grpc-status-details-bin");
  if (!details) return new CallError({ message: error.details }, error.code);
  const [{ value }] = decode("google.rpc.Status", details as Buffer).details;
  return new CallError(decode("tidings.v1.Failure", Buffer.from(value, "base64")), error.code);
}

/** Calls the unary methods of one service, such as `tidings.v1.Chat`. */
export class GrpcClient extends Caller {
  /** For streams and other services. */
  readonly channel: Client;
  readonly metadata: Metadata;

  constructor(
    address: string,
    private readonly service: string,
    headers: Record<string, string>,
  ) {
    super();
    const options = { "grpc.use_local_subchannel_pool": 1, "grpc.enable_http_proxy": 0 };
    this.channel = new Client(address, credentials.createInsecure(), options);
    this.metadata = Metadata.fromHttp2Headers(headers);
  }

  async call(method: string, params: object = {}): Promise<any> {
    const definition = findMethod([this.service], method);
    if (!definition) return this.post(`/${this.service}/${method}`, Buffer.alloc(0));
    const result = await this.post(definition.path, definition.requestSerialize(params));
    return withoutNulls(definition.responseDeserialize(result));
  }

  /** Calls a path such as `/tidings.v1.Chat/Send` with hand-made bytes. */
  post(path: string, request: Buffer): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const options = { deadline: Date.now() + WAIT_MS };
      this.channel.makeUnaryRequest(path, asIs, asIs, request, this.metadata, options, (error, result) =>
        error ? reject(toCallError(error)) : resolve(result!),
      );
    });
  }
}
