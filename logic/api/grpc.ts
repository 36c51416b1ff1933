import { toBinary } from "@bufbuild/protobuf";
import { FileDescriptorProtoSchema } from "@bufbuild/protobuf/wkt";
import * as grpc from "@grpc/grpc-js";
import { ReflectionService } from "@grpc/reflection";
import { HealthImplementation } from "grpc-health-check";
import { descriptors } from "../../common/codec/descriptors.js";
import { METHODS, SERVICES, type Method } from "../../common/codec/methods.js";
import { asBuffer, encode } from "../../common/codec/protobuf.js";
import { toFailure, tooLarge, type Status as StatusName } from "../../common/errors.js";
import type { Logger } from "../../common/logger.js";
import { Status } from "../../proto/gen/google/rpc/status.js";
import { Failure } from "../../proto/gen/tidings/v1/basics.js";
import { admitCaller, type AdmitDeps } from "./admit.js";
import { MAX_BACKEND_REQUEST_BYTES } from "./http.js";

const PUBLIC_SERVICES = [SERVICES.chat.fullName, SERVICES.admin.fullName];

/** The status of a failed call, with the `Failure` as its first detail. */
export function grpcStatusOf(error: unknown, log: Logger): Partial<grpc.StatusObject> {
  const failure = toFailure(error, log);
  const code = grpc.status[failure.status as StatusName];
  const details = [{ typeUrl: "type.googleapis.com/tidings.v1.Failure", value: encode(Failure, failure) }];
  const metadata = new grpc.Metadata();
  metadata.set("grpc-status-details-bin", encode(Status, { code, message: failure.message, details }));
  return { code, details: failure.message, metadata };
}

export const metadataOf = (call: { metadata: grpc.Metadata }, key: string) =>
  call.metadata.get(key)[0] as string | undefined;

/** Adds `Chat`, `Admin`, reflection and health to a server. The function that it returns sets the health status. */
export function addGrpcTransport(server: grpc.Server, { log, ...deps }: AdmitDeps & { log: Logger }) {
  async function serve(method: Method, call: grpc.ServerUnaryCall<Buffer, Buffer>): Promise<Uint8Array> {
    const presented = {
      authorization: metadataOf(call, "authorization"),
      actingAs: metadataOf(call, "tidings-user"),
      app: metadataOf(call, "tidings-app"),
    };
    const admitted = await admitCaller(deps, method, presented, true);
    if (call.request.length > MAX_BACKEND_REQUEST_BYTES)
      throw tooLarge("The request", MAX_BACKEND_REQUEST_BYTES, "bytes");
    return admitted.call(method.requestFromBytes(call.request));
  }

  for (const method of METHODS.values()) {
    if (method.service !== "chat" && method.service !== "admin") continue;
    const handle: grpc.handleUnaryCall<Buffer, Uint8Array> = (call, answer) => {
      serve(method, call).then(
        (result) => answer(null, result),
        (error: unknown) => answer(grpcStatusOf(error, log)),
      );
    };
    server.register(method.grpcPath, handle, asBuffer, (bytes) => bytes, "unary");
  }

  const services = [...PUBLIC_SERVICES, "tidings.v1.Feed"];
  // The compiler's own descriptors. Those that proto-loader makes lack the JSON names and the comments.
  const fileDescriptorProtos = [...descriptors.files].map(({ proto }) =>
    asBuffer(toBinary(FileDescriptorProtoSchema, proto)),
  );
  new ReflectionService(
    { tidings: { format: "Protocol Buffer 3 DescriptorProto", type: {}, fileDescriptorProtos } } as never,
    { services },
  ).addToServer(server);
  const health = new HealthImplementation();
  health.addToServer(server);
  const setServing = (isServing: boolean) => {
    for (const service of ["", ...services]) health.setStatus(service, isServing ? "SERVING" : "NOT_SERVING");
  };
  setServing(false);
  return setServing;
}
