import { KeyedMutex } from "../../../common/async/keyed-mutex.js";
import { Refusal } from "../../../common/errors.js";
import type { SendRequest } from "../../../proto/gen/tidings/v1/messages.js";
import { CallOrder } from "../../api/call-order.js";
import type { BudgetedHandler, Handler } from "../../api/handler.js";
import type { Caller } from "../../auth/caller.js";
import type { Deps } from "./deps.js";
import { PhotoCleaner } from "./photos/cleaner.js";
import type { PhotoDecoder } from "./photos/decoder.js";
import type { PhotoLoader } from "./photos/loader.js";
import { removeUploadFiles, thumbnailIdOf, transferTimeout, type FileStore } from "./store.js";
import { findOwnUpload, findUpload, moveUpload, storedPicture, type UploadRow } from "./upload-rows.js";

const MAX_PHOTO_BYTES = 128 << 20;
const BYTES_PER_UNIT = 256 << 10;
const PIXELS_PER_UNIT = 250_000;

const notAsImage = (reason: "INVALID_FIELD" | "TOO_LARGE", why: string) =>
  new Refusal(
    reason,
    `This photo ${why}, so its location cannot be removed. Send it with the type file, or as a JPEG.`,
  );

/** Before an upload is sent as an `image`, removes its metadata, measures it and makes its thumbnail. */
export class SentPhotos {
  private readonly order = new CallOrder();
  private readonly cleaner = new PhotoCleaner();
  /** Each user has one photo prepared at a time, so that users take turns. */
  private readonly users = new KeyedMutex();

  constructor(
    private readonly deps: Deps,
    private readonly store: FileStore,
    private readonly loader: PhotoLoader,
    private readonly decoder: PhotoDecoder,
  ) {}

  /** Every write comes this way, so that none overtakes a photo that its caller sent before it. */
  readonly wrapHandler = (handler: Handler): Handler => {
    if (handler.budget !== "write") return handler;
    const isSend = handler.methods.includes("chat/send");
    const handle: BudgetedHandler["handle"] = (request, caller) => {
      const send = request as SendRequest;
      // A forward has a copy of a photo that was prepared when it was first sent.
      const isPhoto = isSend && send.type === "image" && send.attachmentId !== "" && !send.forwardOf;
      if (!isPhoto && this.order.isIdle) return handler.handle(request, caller);
      const start = () => handler.handle(request, caller);
      if (!isPhoto) return this.order.pass(caller, request, start);
      const preparing = this.users.run(caller.user, undefined, () => this.prepareUpload(send, caller));
      return this.order.after(caller, request, preparing, start);
    };
    return { ...handler, handle };
  };

  private async prepareUpload(request: SendRequest, caller: Caller): Promise<void> {
    const { database, log } = this.deps;
    const upload = await findOwnUpload(database.writes, request.attachmentId, caller, caller.conversationIn(request));
    // The send itself refuses such an upload, or is a retry.
    if (upload?.state !== "filled" || upload.picture) return;
    try {
      await this.prepare(upload, caller);
    } catch (error) {
      if (error instanceof Refusal) throw error;
      log.warn({ err: error }, "could not prepare a photo");
      throw new Refusal("UNAVAILABLE", "The photo could not be prepared. Try again; a send keeps its clientId.");
    }
  }

  private async prepare(upload: UploadRow, caller: Caller): Promise<void> {
    const { id, size } = upload;
    const format = await this.loader.formatOf(upload);
    if (!format) return;
    if (!format.clean) throw notAsImage("INVALID_FIELD", `is ${format.name}`);
    if (size > MAX_PHOTO_BYTES) throw notAsImage("TOO_LARGE", `has more than ${MAX_PHOTO_BYTES} bytes`);
    caller.extraCost += size / BYTES_PER_UNIT;

    const changes = await this.loader.withBytes(upload, async (file) => {
      // An earlier attempt may have replaced the file, and failed before it stored the size.
      const storedSize = file.length;
      const { picture, thumbnail } = await this.decoder.describe(file);
      caller.extraCost += ((picture.width ?? 0) * (picture.height ?? 0)) / PIXELS_PER_UNIT;
      const clean = await this.cleaner.clean(storedSize === size ? file.buffer : file.buffer.slice(0, storedSize));
      if (clean === "damaged") throw notAsImage("INVALID_FIELD", `is a damaged ${format.name} file`);
      await Promise.all([
        clean !== "unchanged" && this.store.replace(id, clean, transferTimeout()),
        thumbnail && this.store.replace(thumbnailIdOf(id), thumbnail, transferTimeout()),
      ]);
      return { size: clean === "unchanged" ? storedSize : clean.length, picture: storedPicture(picture) };
    });
    await this.save(id, changes);
  }

  private async save(id: string, changes: Partial<UploadRow>): Promise<void> {
    const db = this.deps.database.writes;
    if (await moveUpload(db, id, "filled", changes)) return;
    // If the upload was swept meanwhile, nothing else would remove the new files.
    const upload = await findUpload(db, id);
    if (!upload || (upload.state === "discarded" && upload.holds === 0)) await removeUploadFiles(this.store, id);
  }
}
