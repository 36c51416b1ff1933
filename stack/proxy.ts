import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { claimPort, LOOPBACK } from "./ports.js";

/** A TCP proxy in front of a loopback port, to make the network slow, broken or silent. */
export class TcpProxy {
  /** How long each piece of data waits, in each direction. */
  delayMs = 0;
  private state: "open" | "cut" | "black hole" = "open";
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => this.accept(client));
  private passable = Promise.resolve();
  private release?: () => void;

  private constructor(
    readonly port: number,
    private readonly target: URL,
  ) {}

  /** Stands in front of the port of `url`. */
  static async before(url: string): Promise<TcpProxy> {
    const proxy = new TcpProxy(await claimPort(), new URL(url));
    await once(proxy.server.listen(proxy.port, LOOPBACK), "listening");
    return proxy;
  }

  /** The target's URL, through this proxy. */
  get url(): string {
    const url = new URL(this.target);
    url.port = String(this.port);
    return url.href;
  }

  /** Drops every connection, and new ones too, until `heal`. */
  cut(): void {
    this.heal();
    this.state = "cut";
    for (const socket of this.sockets) socket.destroy();
  }

  /** Lets nothing through, not even a close, and tells neither side. What was sent arrives after `heal`. */
  blackHole(): void {
    if (this.state !== "black hole") this.passable = new Promise((resolve) => (this.release = resolve));
    this.state = "black hole";
  }

  heal(): void {
    this.state = "open";
    this.release?.();
  }

  async close(): Promise<void> {
    this.cut();
    await once(this.server.close(), "close");
  }

  private accept(client: Socket): void {
    if (this.state === "cut") {
      client.destroy();
      return;
    }
    const server = connect({ host: LOOPBACK, port: Number(this.target.port), noDelay: true, allowHalfOpen: true });
    this.forward(client, server);
    this.forward(server, client);
  }

  private forward(from: Socket, to: Socket): void {
    let line = Promise.resolve();
    const inTurn = (step: () => void) => {
      const due = this.delayMs > 0 ? sleep(this.delayMs) : undefined;
      line = line
        .then(() => due)
        .then(() => this.passable)
        .then(step);
    };
    this.sockets.add(from);
    from.on("data", (data) => {
      if (this.state === "black hole") from.pause();
      inTurn(() => (to.write(data) ? from.resume() : from.pause()));
    });
    to.on("drain", () => from.resume());
    from.on("end", () => inTurn(() => to.end()));
    from.on("error", () => undefined); // "close" follows
    from.on("close", () => {
      this.sockets.delete(from);
      inTurn(() => to.destroySoon());
    });
  }
}
