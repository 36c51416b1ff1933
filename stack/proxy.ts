import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { claimPort, LOOPBACK } from "./ports.js";

/** A TCP proxy in front of a loopback port, to make the network slow, broken or silent. */
export class TcpProxy {
  /** How long each piece of data waits, in each direction. */
  delayMs = 0;
  /** Where the next connection goes. A test may replace it, to balance or to fail over. */
  route = () => Number(this.target.port);
  private ambush?: { isRequest(data: Buffer): boolean; strike(): void };
  private state: "open" | "cut" | "black hole" = "open";
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => this.accept(client));
  private passable = Promise.resolve();
  private release?: () => void;

  private constructor(
    readonly port: number,
    private readonly host: string,
    private readonly target: URL,
  ) {}

  /** Stands in front of the port of `url`: on a port of its own, or on the same port of another loopback address. */
  static async before(url: string, host = LOOPBACK): Promise<TcpProxy> {
    const target = new URL(url);
    const proxy = new TcpProxy(host === LOOPBACK ? await claimPort() : Number(target.port), host, target);
    await once(proxy.server.listen(proxy.port, host), "listening");
    return proxy;
  }

  /** The target's URL, through this proxy. */
  get url(): string {
    const url = new URL(this.target);
    url.host = `${this.host}:${this.port}`;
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

  /** Cuts or black-holes at the moment when the server has answered such a request, and the client has not heard it. */
  atAnswerTo(isRequest: (data: Buffer) => boolean, fault: "cut" | "blackHole"): Promise<void> {
    return new Promise((resolve) => {
      const strike = () => {
        this.ambush = undefined;
        this[fault]();
        resolve();
      };
      this.ambush = { isRequest, strike };
    });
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
    const server = connect({ host: LOOPBACK, port: this.route(), noDelay: true, allowHalfOpen: true });
    client.on("data", (data) => {
      if (this.ambush?.isRequest(data)) server.prependOnceListener("data", () => this.ambush?.strike());
    });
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
