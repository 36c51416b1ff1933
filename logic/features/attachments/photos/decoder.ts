// Decodes photos with sharp, which works in libuv's threads.
import type { Metadata, Sharp } from "sharp";
import { Pool } from "../../../../common/async/pool.js";
import { tooLarge } from "../../../../common/errors.js";
import type { Attachment } from "../../../../proto/gen/tidings/v1/event.js";

const THUMBNAIL_PX = 640;
const PLACEHOLDER_PX = 16;
const AVATAR_PX = 256;
/** Files and DNS need libuv's four threads too, so photos get two, and a third for one that is large once decoded. */
const USUAL_AT_ONCE = 2;
const LARGE_PIXELS = 16_000_000;
const DEADLINE_SECONDS = 10;
/** The formats that `formatOf` knows and cleans. Nothing else is ever parsed, whatever a file claims to be. */
const LOADERS = ["Jpeg", "Png", "Webp", "Nsgif", "Heif"].map((format) => `VipsForeignLoad${format}Buffer`);

/** What a message tells of its photo. */
export type Picture = Pick<Attachment, "width" | "height" | "placeholder" | "thumbnailSize">;

type Library = Awaited<ReturnType<typeof loadSharp>>;

/** It is loaded for the first photo, so that a node which gets none does not hold it in memory. */
async function loadSharp() {
  const { default: sharp } = await import("sharp");
  sharp.cache(false);
  sharp.concurrency(1);
  sharp.block({ operation: ["VipsForeignLoad"] });
  sharp.unblock({ operation: LOADERS });
  return sharp;
}

const within = (pixels: number) =>
  ({ width: pixels, height: pixels, fit: "inside", withoutEnlargement: true }) as const;

async function previewsOf(image: Sharp, sharp: Library) {
  const { data, info } = await image.resize(within(THUMBNAIL_PX)).raw().toBuffer({ resolveWithObject: true });
  const reduced = () => sharp(data, { raw: { width: info.width, height: info.height, channels: info.channels } });
  const thumbnail = await reduced().webp({ quality: 75, effort: 0 }).toBuffer();
  const tiny = await reduced().resize(within(PLACEHOLDER_PX)).webp({ quality: 30, alphaQuality: 30 }).toBuffer();
  return { thumbnail, placeholder: `data:image/webp;base64,${tiny.toString("base64")}` };
}

export class PhotoDecoder {
  private library: Promise<Library> | undefined = undefined;
  private readonly usualTurns = new Pool(Array.from({ length: USUAL_AT_ONCE }, (_, turn) => turn));
  private readonly largeTurns = new Pool([0]);

  constructor(private readonly maxPixels: number) {}

  /** Gives as much as can be read: of a HEIC file only its size, and of a damaged one perhaps nothing. */
  async describe(file: Buffer): Promise<{ picture: Picture; thumbnail?: Buffer }> {
    const { size, result } = await this.decode(file, previewsOf);
    const thumbnail = result && result.thumbnail.length < file.length ? result.thumbnail : undefined;
    return { picture: { ...size, placeholder: result?.placeholder, thumbnailSize: thumbnail?.length }, thumbnail };
  }

  /** The middle square of a photo, with no metadata. Undefined if the photo cannot be read. */
  async toAvatar(file: Buffer): Promise<Buffer | undefined> {
    return (await this.decode(file, (image) => image.resize(AVATAR_PX, AVATAR_PX).webp().toBuffer())).result;
  }

  private async decode<Result>(
    file: Buffer,
    work: (image: Sharp, sharp: Library) => Promise<Result>,
  ): Promise<{ size?: Metadata["autoOrient"]; result?: Result }> {
    const sharp = await (this.library ??= loadSharp());
    // The limit is checked here, because sharp's own error could not be told from that of a damaged file.
    const options = { autoOrient: true, limitInputPixels: false, failOn: "error" } as const;
    const image = sharp(file, options).timeout({ seconds: DEADLINE_SECONDS });
    const header = await this.usualTurns.lend(() => image.metadata().catch(() => undefined));
    if (!header) return {};
    const pixels = header.width * header.height;
    if (pixels > this.maxPixels) throw tooLarge("This photo", this.maxPixels, "pixels", "TIDINGS_MAX_PHOTO_PIXELS");
    const turns = pixels > LARGE_PIXELS ? this.largeTurns : this.usualTurns;
    return { size: header.autoOrient, result: await turns.lend(() => work(image, sharp).catch(() => undefined)) };
  }
}
