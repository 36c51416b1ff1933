import * as grpc from "@grpc/grpc-js";
import { isSameSecret } from "../secrets.js";
import type { KeyPair, PrivateTls } from "../config/tls.js";
import { decode, encode, type Codec } from "../codec/protobuf.js";
import type { Accept, Dial } from "./links.js";

export interface LinkService<Request, Response> {
  fullName: string;
  methods: { exchange: { requestType: Codec<Request>; responseType: Codec<Response> } };
}

export interface LinkSecrets {
  clusterSecret: string;
  altClusterSecret?: string;
}

const SECRET_KEY = "tidings-cluster-secret-bin";

/** By default grpc-js takes 4 MiB, and never notices a peer that has frozen or been cut off. */
const OPTIONS: grpc.ChannelOptions = {
  "grpc.max_receive_message_length": 64 << 20,
  "grpc.keepalive_time_ms": 3000,
  "grpc.keepalive_timeout_ms": 7000,
  "grpc.enable_channelz": 0,
  "grpc-node.flow_control_window": 8 << 20,
};

function definitionOf<Request, Response>({ fullName, methods }: LinkService<Request, Response>) {
  const { requestType, responseType } = methods.exchange;
  return {
    path: `/${fullName}/Exchange`,
    requestStream: true,
    responseStream: true,
    requestSerialize: (batch: Request) => encode(requestType, batch),
    requestDeserialize: (bytes: Buffer) => decode(requestType, bytes),
    responseSerialize: (batch: Response) => encode(responseType, batch),
    responseDeserialize: (bytes: Buffer) => decode(responseType, bytes),
  };
}

export function grpcDial<Out, In>(
  service: LinkService<Out, In>,
  { clusterSecret }: LinkSecrets,
  tls?: PrivateTls,
): Dial<Out, In> {
  const credentials = tls ? grpc.credentials.createSsl(Buffer.from(tls.ca)) : grpc.credentials.createInsecure();
  const { path, requestSerialize, responseDeserialize } = definitionOf(service);
  return (address, listener) => {
    // Each link has its own channel, so that a new link does not inherit the last one's reconnect delay.
    const options = {
      ...OPTIONS,
      "grpc.use_local_subchannel_pool": 1,
      "grpc.enable_retries": 0,
      "grpc.enable_http_proxy": 0,
      ...(tls && { "grpc.ssl_target_name_override": tls.name }),
    };
    const client = new grpc.Client(address, credentials, options);
    const metadata = new grpc.Metadata();
    metadata.set(SECRET_KEY, Buffer.from(clusterSecret));
    const stream = client.makeBidiStreamRequest(path, requestSerialize, responseDeserialize, metadata);
    let isOpen = true;
    const close = () => {
      isOpen = false;
      stream.cancel();
      client.close();
    };
    const broke = (cause: Error) => {
      if (!isOpen) return;
      close();
      listener.broke(cause);
    };
    stream.on("metadata", () => isOpen && listener.opened());
    stream.on("data", (batch: In) => isOpen && listener.received(batch));
    stream.on("error", broke);
    stream.on("end", () => setImmediate(broke, new Error("the other node ended the link")));
    return { send: (batch) => void stream.write(batch), close };
  };
}

export const createGrpcServer = () => new grpc.Server(OPTIONS);

export function listenGrpc(server: grpc.Server, address: string, tls?: KeyPair): Promise<void> {
  const credentials = tls
    ? grpc.ServerCredentials.createSsl(null, [{ cert_chain: Buffer.from(tls.cert), private_key: Buffer.from(tls.key) }])
    : grpc.ServerCredentials.createInsecure();
  return new Promise((resolve, reject) => {
    server.bindAsync(address, credentials, (error) => (error ? reject(error) : resolve()));
  });
}

export function serveLinks<In, Out>(
  server: grpc.Server,
  service: LinkService<In, Out>,
  { clusterSecret, altClusterSecret = clusterSecret }: LinkSecrets,
  accept: Accept<In, Out>,
  canServe = () => true,
): void {
  const exchange = (stream: grpc.ServerDuplexStream<In, Out>) => {
    const given = String(stream.metadata.get(SECRET_KEY)[0] ?? "");
    if (!isSameSecret(given, clusterSecret) && !isSameSecret(given, altClusterSecret)) {
      stream.emit("error", { code: grpc.status.UNAUTHENTICATED, details: "TIDINGS_CLUSTER_SECRET does not match" });
      return;
    }
    // Others still dial a restarted node because of its old lease. Accepting now would draw calls away from ready
    // nodes.
    if (!canServe()) {
      stream.emit("error", { code: grpc.status.UNAVAILABLE, details: "the node is still starting" });
      return;
    }
    stream.sendMetadata(new grpc.Metadata());
    stream.on(
      "data",
      accept(
        (batch) => stream.writable && stream.write(batch),
        (listener) => stream.once("close", listener),
      ),
    );
    stream.on("end", () => stream.end());
  };
  server.addService({ exchange: definitionOf(service) }, { exchange });
}

export const hostAndPort = (host: string, port: number) => `${host.includes(":") ? `[${host}]` : host}:${port}`;

/** A host at which this machine reaches a port that listens on `host`. */
export const reachableHost = (host: string) => (host === "0.0.0.0" || host === "::" ? "localhost" : host);
