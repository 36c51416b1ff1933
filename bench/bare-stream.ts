import { connect, type Socket } from "node:net";

/** All sockets read into this, one at a time. */
const shared = Buffer.allocUnsafe(1 << 20);

/** A TCP client. The driver shares its cores with the servers, so this allocates nothing for what it reads. */
export abstract class BareStream {
  private readonly socket: Socket;
  /** The start of a frame whose rest has not come. */
  private partial = Buffer.alloc(0);
  private partialLength = 0;

  constructor(host: string, port: number) {
    const onread = { buffer: shared, callback: (length: number) => this.read(length) };
    this.socket = connect({ host, port, noDelay: true, onread });
    this.socket.on("error", (error) => this.broke(`lost its socket: ${error.message}`));
    this.socket.on("end", () => this.broke("was disconnected"));
  }

  protected abstract broke(problem: string): void;

  /** Takes the whole frames in `bytes[0..end]`, and returns the offset of the first incomplete one. */
  protected abstract take(bytes: Buffer, end: number): number;

  /** Says whether the kernel took it all, so that `frame` may be changed and written again. */
  write(frame: Buffer): boolean {
    this.socket.write(frame);
    return this.socket.writableLength === 0;
  }

  close(): void {
    this.socket.destroy();
  }

  private read(length: number): boolean {
    let bytes = shared;
    let end = length;
    if (this.partialLength > 0) {
      this.keep(shared, 0, length);
      bytes = this.partial;
      end = this.partialLength;
      this.partialLength = 0;
    }
    const done = this.take(bytes, end);
    if (done < end) this.keep(bytes, done, end);
    return true;
  }

  private keep(bytes: Buffer, start: number, end: number): void {
    const needed = this.partialLength + end - start;
    if (needed > this.partial.length) this.partial = Buffer.concat([this.partial], needed * 2);
    this.partialLength += bytes.copy(this.partial, this.partialLength, start, end);
  }
}
