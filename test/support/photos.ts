// Tiny photos, and the same with metadata in each place that their format has for it. All of it says "private".
import { crc32 } from "node:zlib";
import sharp from "sharp";

const join = (...parts: (Buffer | string)[]) =>
  Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part, "latin1") : part)));
const hex = (text: string) => Buffer.from(text.replaceAll(" ", ""), "hex");
const bigEndian = (value: number, bytes: number) => hex(value.toString(16).padStart(2 * bytes, "0"));

/** Little-endian, with an artist and then the orientation 6. */
const EXIF = join(
  hex("49492a00 08000000 0200 3b01 0200 08000000 26000000 1201 0300 01000000 06000000 00000000"),
  "private\0",
);
const ORIENTATION_ONLY = hex("4d4d002a 00000008 0001 0112 0003 00000001 00060000 00000000");

const JPEG = Buffer.from(
  "/9j/2wBDAAYGBgYHBgcICAcKCwoLCg8ODAwODxYQERAREBYiFRkVFRkVIh4kHhweJB42KiYmKjY+NDI0PkxERExfWl98fKf/2wBDAQYGBgYHBgcICAcKCwoLCg8ODAwODxYQERAREBYiFRkVFRkVIh4kHhweJB42KiYmKjY+NDI0PkxERExfWl98fKf/wgARCAABAAIDASIAAhEBAxEB/8QAFQABAQAAAAAAAAAAAAAAAAAAAAb/xAAVAQEBAAAAAAAAAAAAAAAAAAAGB//aAAwDAQACEAMQAAAAlgcsv//EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQEAAT8Af//EABQRAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQIBAT8Af//EABQRAQAAAAAAAAAAAAAAAAAAAAD/2gAIAQMBAT8Af//Z",
  "base64",
);
const segment = (type: number, ...body: (Buffer | string)[]) =>
  join(Buffer.of(0xff, type), bigEndian(join(...body).length + 2, 2), ...body);
const jfif = (thumbnail: string) => segment(0xe0, "JFIF\0", hex("0101 00 0001 0001"), thumbnail);
const COLOURS = segment(0xe2, "ICC_PROFILE\0\x01\x01");
const lastScan = JPEG.lastIndexOf(hex("ffda"));

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAIAAAABCAIAAAB7QOjdAAAACXBIWXMAAAPoAAAD6AG1e1JrAAAAD0lEQVQImWM4Y2x8xtgYAAmXAmVOTJJDAAAAAElFTkSuQmCC",
  "base64",
);
const chunk = (type: string, body: Buffer | string) =>
  join(bigEndian(body.length, 4), type, body, bigEndian(crc32(join(type, body)), 4));

const WEBP_PIXELS = Buffer.from("VlA4TBEAAAAvAQAAAAfQmTJ3pv+BiOh/AAA=", "base64");
const riff = (type: string, ...body: (Buffer | string)[]) => {
  const { length } = join(...body);
  return join(type, bigEndian(length, 4).reverse(), ...body, Buffer.alloc(length % 2));
};
const webp = (flags: string, ...more: Buffer[]) =>
  riff("RIFF", "WEBP", riff("VP8X", hex(`${flags}000000 010000 000000`)), WEBP_PIXELS, ...more);

const GIF = Buffer.from("R0lGODlhAgABAIAAAExpccwzMyH5BAUAAAAALAAAAAACAAEAAAICTAoAOw==", "base64");

const box = (type: string, ...body: (Buffer | string)[]) => join(bigEndian(join(...body).length + 8, 4), type, ...body);

/** An image with a rotation, its thumbnail, EXIF and XMP, bytes that no item names, and a maker's own box. */
function heic(isClean: boolean): Buffer {
  const secret = (text: string) => (isClean ? "\0".repeat(text.length) : text);
  const typeOf = (type: string) => (isClean ? "free" : type);
  const item = (id: number, type: string, label = "\0") =>
    box("infe", hex(`02000000 000${id} 0000`), type, secret(label));
  const head = (dataAt: number) => {
    const place = (id: number) => join(hex(`000${id} 0000 0001`), bigEndian(dataAt + 8 * (id - 1), 4), hex("00000008"));
    const items = [
      item(1, "hvc1"),
      item(2, typeOf("hvc1")),
      item(3, typeOf("Exif")),
      item(4, typeOf("mime"), "\0private\0"),
    ];
    const meta = [
      box("iinf", hex("00000000 0004"), ...items),
      box("iloc", hex("00000000 4400 0004"), ...[1, 2, 3, 4].map(place)),
      box("iref", hex("00000000"), box("thmb", hex("0002 0001 0001"))),
      box("iprp", box("ipco", box("irot", "\x03"), box("udes", secret("\0\0\0\0private")))),
    ];
    return join(box("ftyp", "heic\0\0\0\0mif1"), box("meta", hex("00000000"), ...meta));
  };
  const data = box("mdat", "pixels..", secret("private.".repeat(4)));
  return join(head(head(0).length + 8), data, box(typeOf("mpvd"), secret("private")), isClean ? "" : "private trailer");
}

export const PHOTOS = {
  jpeg: {
    original: join(
      JPEG.subarray(0, 2),
      jfif("\x03\x01private.."),
      segment(0xe1, "Exif\0\0", EXIF),
      segment(0xe1, "http://ns.adobe.com/xap/1.0/\0private"),
      COLOURS,
      segment(0xe2, "MPF\0private"),
      segment(0xed, "Photoshop 3.0\0private"),
      JPEG.subarray(2, lastScan),
      segment(0xfe, "private"),
      JPEG.subarray(lastScan),
      JPEG,
      "private",
    ),
    clean: join(
      JPEG.subarray(0, 2),
      jfif("\0\0"),
      segment(0xe1, "Exif\0\0", ORIENTATION_ONLY),
      COLOURS,
      JPEG.subarray(2),
    ),
  },
  png: {
    original: join(
      PNG.subarray(0, 33),
      chunk("eXIf", EXIF),
      PNG.subarray(33, -12),
      ...["tEXt", "iTXt", "zTXt", "tIME", "prVw"].map((type) => chunk(type, "private")),
      PNG.subarray(-12),
      "private",
    ),
    clean: join(PNG.subarray(0, 33), chunk("eXIf", ORIENTATION_ONLY), PNG.subarray(33)),
  },
  webp: {
    original: join(webp("0c", riff("EXIF", EXIF), riff("XMP ", "private"), riff("PSAI", "private")), "private"),
    clean: webp("08", riff("EXIF", ORIENTATION_ONLY)),
  },
  gif: {
    original: join(GIF.subarray(0, -1), "!\xfe\x07private\0", "!\xff\x0bXMP DataXMP\x07private\0", ";private"),
    clean: GIF,
  },
  heic: { original: heic(false), clean: heic(true) },
};

/** A noisy JPEG that is red on the left as stored. With the orientation 6 it is shown turned, with the red on top. */
export function realPhoto(width: number, height: number, orientation = 1): Promise<Buffer> {
  const red = { create: { width: width / 2, height, channels: 3, background: "red" } } as const;
  const noise = { type: "gaussian", mean: 128, sigma: 30 } as const;
  return sharp({ create: { width, height, channels: 3, background: "grey", noise } })
    .composite([{ input: red, left: 0, top: 0 }])
    .withMetadata({ orientation })
    .withExifMerge({ IFD0: { Artist: "private" } })
    .jpeg()
    .toBuffer();
}

/** A PNG of a few dozen bytes whose header claims this size. */
export function hugePhoto(width: number, height: number): Buffer {
  const header = join(bigEndian(width, 4), bigEndian(height, 4), PNG.subarray(24, 29));
  return join(PNG.subarray(0, 8), chunk("IHDR", header), PNG.subarray(33));
}

/** An image's format and size, and whether its top right corner is red. */
export async function looksOf(image: Buffer) {
  const { format, width, height } = await sharp(image).metadata();
  const corner = { left: width - 1, top: 0, width: 1, height: 1 };
  const [red, green] = await sharp(image).extract(corner).raw().toBuffer();
  return { format, width, height, hasRedCorner: red! > 200 && green! < 60 };
}
