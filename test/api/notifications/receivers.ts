// Local stand-ins for the providers. Each checks credentials and limits as the real one does, and records what it takes.
import { createDecipheriv, createECDH, createPublicKey, generateKeyPairSync, hkdfSync, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import type { AddressInfo, Server, Socket } from "node:net";
import { buffer } from "node:stream/consumers";
import { createVerifier } from "fast-jwt";
import { Webhook } from "standardwebhooks";
import { until } from "../../support/index.js";

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  body?: object;
}

/** One notification, as it arrived. `to` is its token, or for the webhook its user. */
export interface Arrival {
  to: string;
  payload: any;
  headers: any;
  bytes: number;
  at: number;
}

const PEM = {
  publicKeyEncoding: { type: "spki", format: "pem" },
  privateKeyEncoding: { type: "pkcs8", format: "pem" },
} as const;

abstract class Receiver {
  url = "";
  /** Every attempt that was well-formed, whatever it was answered. */
  readonly arrivals: Arrival[] = [];
  /** What was wrong with the others. */
  readonly faults: string[] = [];
  /** While set, the reply to everything. */
  outage?: Reply;
  /** The ids of the messages whose every attempt is answered with 503. */
  readonly failing = new Set<string>();
  private readonly scripts = new Map<string, (Reply | Promise<Reply>)[]>();
  private readonly sockets = new Set<Socket>();
  private server?: Server;

  /** Throws if the request is not as the protocol says. Gives the notifications in it, or its own reply. */
  protected abstract read(path: string, headers: any, body: Buffer): [to: string, payload: any][] | Reply;

  protected listen(handle: (request: any, response: any) => void): Server {
    return createServer(handle);
  }

  async start(): Promise<void> {
    this.server = this.listen((request, response) => {
      void this.answer(request).then(({ status, headers, body }) =>
        response.writeHead(status, headers).end(body && JSON.stringify(body)),
      );
    });
    this.server.on("connection", (socket) => this.sockets.add(socket));
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  cutConnections(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  stop(): void {
    this.server?.close();
    this.cutConnections();
  }

  /** The next attempts for `to` get these replies. */
  script(to: string, ...replies: (Reply | Promise<Reply>)[]): void {
    this.scripts.set(to, replies);
  }

  /** The next attempt for `to` gets no reply until the result is called. */
  hold(to: string): (reply?: Reply) => void {
    let release!: (reply: Reply) => void;
    this.script(to, new Promise((resolve) => (release = resolve)));
    return (reply = { status: 200 }) => release(reply);
  }

  for(to: string): Arrival[] {
    return this.arrivals.filter((arrival) => arrival.to === to);
  }

  /** Waits for the attempt of that number, from 0. */
  nth(to: string, number = 0): Promise<Arrival> {
    const seen = () => ({ arrivals: this.for(to), faults: this.faults });
    return until(`notification ${number} for ${to}`, () => this.for(to)[number], seen);
  }

  private async answer(request: any): Promise<Reply> {
    try {
      const body = await buffer(request);
      const { url, headers } = request;
      const read = this.read(url, headers, body);
      if (!Array.isArray(read)) return read;
      for (const [to, payload] of read)
        this.arrivals.push({ to, payload, headers, bytes: body.length, at: Date.now() });
      if (this.outage) return this.outage;
      if (read.some(([, payload]) => this.failing.has(payload.messageId))) return { status: 503 };
      return await (read.flatMap(([to]) => this.scripts.get(to)?.splice(0, 1) ?? [])[0] ?? { status: 200 });
    } catch (error) {
      this.faults.push(String(error));
      return { status: 400 };
    }
  }
}

const parse = (bytes: Buffer) => JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));

export class WebhookReceiver extends Receiver {
  readonly secret = `whsec_${randomBytes(32).toString("base64")}`;
  readonly badges: { app: string; userId: string; badge: number }[] = [];

  protected read(_path: string, headers: any, body: Buffer): [string, any][] {
    expect(body.length).toBeLessThan(100_000);
    const { notifications, badges = [] } = new Webhook(this.secret).verify(body.toString(), headers) as any;
    this.badges.push(...badges);
    return notifications.map((each: any) => [each.userId, each]);
  }

  texts(userId: string): string[] {
    return this.for(userId).map(({ payload }) => payload.text);
  }

  text(userId: string, text: string): Promise<Arrival> {
    const find = () => this.for(userId).find(({ payload }) => payload.text === text);
    return until(`"${text}" for ${userId}`, find, () => [this.texts(userId), this.faults]);
  }
}

export class ApnsReceiver extends Receiver {
  readonly account = { keyId: "KEY1234567", teamId: "TEAM123456", topic: "com.example.chat" };

  constructor(readonly keys = generateKeyPairSync("ec", { namedCurve: "P-256", ...PEM })) {
    super();
  }

  protected override listen(handle: (request: any, response: any) => void): Server {
    return createHttp2Server(handle);
  }

  protected read(path: string, headers: any, body: Buffer): [string, any][] {
    const verify = createVerifier({
      key: this.keys.publicKey,
      algorithms: ["ES256"],
      complete: true,
      maxAge: 3600_000,
    });
    expect(verify(/^bearer (.*)/.exec(headers.authorization)![1]!)).toMatchObject({
      header: { kid: this.account.keyId },
      payload: { iss: this.account.teamId, iat: expect.any(Number) },
    });
    expect(headers).toMatchObject({ ":method": "POST", "apns-topic": this.account.topic, "apns-push-type": "alert" });
    expect(headers["apns-collapse-id"].length).toBeLessThanOrEqual(64);
    expect(body.length).toBeLessThanOrEqual(4096);
    return [[/^\/3\/device\/([\da-f]+)$/.exec(path)![1]!, parse(body)]];
  }
}

export class FcmReceiver extends Receiver {
  readonly granted: string[] = [];
  private readonly keys = generateKeyPairSync("rsa", { modulusLength: 2048, ...PEM });

  get serviceAccount() {
    return {
      type: "service_account",
      project_id: "chat-1",
      client_email: "sender@chat-1.example",
      private_key: this.keys.privateKey,
      token_uri: `${this.url}/token`,
    };
  }

  protected read(path: string, headers: any, body: Buffer): [string, any][] | Reply {
    if (path === "/token") return this.grant(new URLSearchParams(body.toString()));
    expect(path).toBe("/v1/projects/chat-1/messages:send");
    expect(this.granted.map((token) => `Bearer ${token}`)).toContain(headers.authorization);
    const { token, ...message } = parse(body).message;
    expect(Object.values(message.data).filter((value) => typeof value !== "string")).toEqual([]);
    expect(Buffer.byteLength(JSON.stringify(message))).toBeLessThanOrEqual(4096);
    return [[token, message]];
  }

  private grant(form: URLSearchParams): Reply {
    expect(form.get("grant_type")).toBe("urn:ietf:params:oauth:grant-type:jwt-bearer");
    const claims = createVerifier({ key: this.keys.publicKey, algorithms: ["RS256"] })(form.get("assertion")!);
    expect(claims).toMatchObject({
      iss: this.serviceAccount.client_email,
      aud: this.serviceAccount.token_uri,
      scope: "https://www.googleapis.com/auth/firebase.messaging",
    });
    expect(claims.exp - claims.iat).toBeLessThanOrEqual(3600);
    this.granted.push(randomBytes(16).toString("hex"));
    return { status: 200, body: { access_token: this.granted.at(-1), expires_in: 3599, token_type: "Bearer" } };
  }
}

/** The push service and its browsers in one: it checks VAPID (RFC 8292), and decrypts (RFC 8291). */
export class WebPushReceiver extends Receiver {
  readonly vapid = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" });
  private readonly browser = createECDH("prime256v1");
  private readonly browserKey = this.browser.generateKeys();
  private readonly auth = randomBytes(16);

  subscribe() {
    const [p256dh, auth] = [this.browserKey.toString("base64url"), this.auth.toString("base64url")];
    return { token: `${this.url}/push/${randomBytes(12).toString("hex")}`, p256dh, auth };
  }

  protected read(path: string, headers: any, body: Buffer): [string, any][] {
    const [, jwt, publicKey] = /^vapid t=(.+), ?k=(.+)$/.exec(headers.authorization)!;
    const { kty, crv, x, y } = this.vapid;
    const point = Buffer.concat([Buffer.of(4), Buffer.from(x!, "base64url"), Buffer.from(y!, "base64url")]);
    expect(publicKey).toBe(point.toString("base64url"));
    const key = createPublicKey({ key: { kty, crv, x, y }, format: "jwk" }).export(PEM.publicKeyEncoding);
    expect(createVerifier({ key, algorithms: ["ES256"] })(jwt!)).toMatchObject({
      aud: this.url,
      sub: expect.stringMatching(/^mailto:/),
    });
    expect(headers).toMatchObject({ "content-encoding": "aes128gcm", ttl: "86400" });
    expect(headers.topic).toMatch(/^[\w-]{1,32}$/);
    // What Firefox for Android takes.
    expect(body.length).toBeLessThanOrEqual(2800);
    return [[this.url + path, parse(this.decrypt(body))]];
  }

  private decrypt(body: Buffer): Buffer {
    const [salt, senderKey, record] = [body.subarray(0, 16), body.subarray(21, 86), body.subarray(86)];
    const info = Buffer.concat([Buffer.from("WebPush: info\0"), this.browserKey, senderKey]);
    const secret = Buffer.from(hkdfSync("sha256", this.browser.computeSecret(senderKey), this.auth, info, 32));
    const derive = (what: string, length: number) =>
      Buffer.from(hkdfSync("sha256", secret, salt, `Content-Encoding: ${what}\0`, length));
    const decipher = createDecipheriv("aes-128-gcm", derive("aes128gcm", 16), derive("nonce", 12));
    decipher.setAuthTag(record.subarray(-16));
    const padded = Buffer.concat([decipher.update(record.subarray(0, -16)), decipher.final()]);
    return padded.subarray(0, padded.lastIndexOf(2));
  }
}
