import { Client, credentials, Metadata } from "@grpc/grpc-js";
import { decode, encode } from "../../../common/codec/protobuf.js";
import {
  SendBatchRequest,
  SendBatchResponse,
  SendRequest,
  type BatchedSend,
} from "../../../proto/gen/tidings/v1/messages.js";
import { NAME_BYTES, TEXT_BYTES, writeStamp } from "../../stamp.js";
import type { Listener } from "../../target.js";

const MESSAGES_PER_CALL = 500;
const EMPTY = SendRequest.create();

/** A backend that sends each tick's messages together, by gRPC. */
export class BatchSender {
  private readonly client: Client;
  private readonly metadata = new Metadata();
  private readonly text = Buffer.alloc(TEXT_BYTES, "~");
  private waiting: { send: BatchedSend; listener: Listener }[] = [];

  constructor(address: string, apiKey: string) {
    this.client = new Client(address, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
    this.metadata.set("authorization", `Bearer ${apiKey}`);
  }

  /** One user's way to send through the backend. */
  senderFor(user: number, senderId: string, clientIdPrefix: string, listener: Listener) {
    return (to: string, number: number, time: number): void => {
      writeStamp(this.text, 0, user, number, time);
      const text = this.text.toString("latin1");
      const message = { ...EMPTY, to, text, clientId: clientIdPrefix + text.slice(0, NAME_BYTES) };
      if (this.waiting.length === 0) setImmediate(() => this.flush());
      this.waiting.push({ send: { senderId, message }, listener });
    };
  }

  close(): void {
    this.client.close();
  }

  private flush(): void {
    while (this.waiting.length > 0) {
      const batch = this.waiting.splice(0, MESSAGES_PER_CALL);
      this.client.makeUnaryRequest(
        "/tidings.v1.Admin/SendBatch",
        (messages: BatchedSend[]) => encode(SendBatchRequest, { messages }),
        (bytes) => decode(SendBatchResponse, bytes),
        batch.map(({ send }) => send),
        this.metadata,
        (error, response) =>
          batch.forEach(({ listener }, i) => {
            if (response?.items[i]?.result) listener.acknowledged();
            else listener.failed(`was refused: ${error?.message ?? JSON.stringify(response?.items[i])}`);
          }),
      );
    }
  }
}
