import type { Answer, AnswerBatch, CallBatch, ForwardedCall } from "../../proto/gen/tidings/internal/v1/tiers.js";
import { Refusal } from "../errors.js";
import { privateId } from "../ids.js";
import type { Logger } from "../logger.js";
import { methodOf, type MethodKey, type RequestOf, type ResultOf } from "../codec/methods.js";
import { TickBatcher } from "../async/tick-batcher.js";
import { decode, encode, NO_BYTES } from "../codec/protobuf.js";
import { hasFirstReleaseNodes, requireAboutSupport, usesAbout } from "./about-support.js";
import { TIERS, type Cluster, type ClusterNode } from "./cluster.js";
import type { Dial, Link } from "./links.js";
import { ownerOf } from "./rendezvous.js";
import { requireThreadSupport, usesThreads } from "./thread-support.js";
import { PendingCalls } from "./pending-calls.js";

/** Outlasts a lease, so that a call survives the replacement of a frozen node. */
const CALL_DEADLINE_SECONDS = 20;
const REDIAL_MS = 250;
const MAX_UNANSWERED_BYTES = 128 << 20;
/** Larger calls may fill only half of that, so that they cannot keep ordinary sends and logins out. */
const SMALL_CALL_BYTES = 4096;
/** About what a call holds in memory besides its params. */
const CALL_OVERHEAD_BYTES = 1024;

interface Peer {
  address: string;
  link?: Link<CallBatch>;
  /** Set while the link is open. */
  outgoing?: TickBatcher<ForwardedCall>;
}

interface Pending {
  call: ForwardedCall;
  key: string;
  done(answer: Answer): void;
  startedAt: number;
  peer: Peer | undefined;
  pin: Pin | undefined;
}

/**
 * Keeps a session's calls for one conversation on its former owner until those there are answered, to keep their order.
 */
interface Pin {
  name: string;
  peer: Peer;
  calls: number;
}

export type CallOrigin = Pick<ForwardedCall, "app" | "userId"> & Partial<ForwardedCall>;

/** A call is routed by its conversation or, if it names none, by its caller. */
export function routeKey(
  { userId }: CallOrigin,
  request: { conversationId?: string; to?: string; about?: string },
): string {
  return request.conversationId || (request.to ? privateId(userId, request.to, request.about) : userId);
}

export function callFrom(origin: CallOrigin, method: MethodKey, params: Uint8Array): ForwardedCall {
  const { app, userId, session = "", deviceId = "", viaApiKey = false, subscribed = false, issuedAt, allApps } = origin;
  return { tag: 0, method, params, app, userId, session, deviceId, viaApiKey, subscribed, issuedAt, allApps };
}

const failedAnswer = (tag: number, refusal: Refusal): Answer => ({
  tag,
  result: NO_BYTES,
  error: refusal.failure,
});

/**
 * Takes calls to the logic node that owns their conversation. One session's calls to one conversation start in the
 * order made. When a node dies, its unanswered calls go to the next owner, ahead of newer ones.
 */
export class Router {
  private readonly peers = new Map<string, Peer>();
  private open: Peer[] = [];
  private readonly pending = new PendingCalls<Pending>();
  private readonly pins = new Map<string, Pin>();
  /** Addresses whose failure has been logged since they last worked. */
  private readonly loggedFailures = new Set<string>();
  private unansweredBytes = 0;
  private seconds = 0;
  private isUpgrading = false;
  private timer?: NodeJS.Timeout;

  constructor(
    private readonly cluster: Cluster,
    private readonly dial: Dial<CallBatch, AnswerBatch>,
    private readonly log: Logger,
  ) {}

  get isConnected(): boolean {
    return this.open.length > 0;
  }

  get unanswered(): number {
    return this.pending.size;
  }

  /** The nodes of the cluster, without the logic nodes to which no link is open. */
  get usableNodes(): ClusterNode[] {
    const isLinked = ({ address }: ClusterNode) => this.open.some((peer) => peer.address === address);
    return TIERS.flatMap((tier) => this.cluster.nodes(tier)).filter((node) => node.tier !== "logic" || isLinked(node));
  }

  start(): void {
    this.cluster.on("change", this.followCluster);
    this.followCluster();
    this.timer = setInterval(() => this.expire(), 1000);
  }

  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    this.cluster.off("change", this.followCluster);
    for (const peer of this.peers.values()) peer.link?.close();
    this.peers.clear();
  }

  /** The address to which a call with this key would go now. */
  ownerOf(key: string): string | undefined {
    return ownerOf(key, this.open)?.address;
  }

  /** Refuses a request that some node of the cluster is too old to understand. */
  requireSupported(request: object): void {
    if (!this.isUpgrading) return;
    if (usesAbout(request)) requireAboutSupport(this.cluster);
    if (usesThreads(request)) requireThreadSupport(this.cluster);
  }

  /** Calls `done` exactly once. The router keeps `call`, and sets its tag. */
  forward(call: ForwardedCall, key: string, done: (answer: Answer) => void): void {
    const maxBytes = call.params.length > SMALL_CALL_BYTES ? MAX_UNANSWERED_BYTES / 2 : MAX_UNANSWERED_BYTES;
    if (this.unansweredBytes > maxBytes) return done(failedAnswer(0, new Refusal("OVERLOADED")));
    this.unansweredBytes += call.params.length + CALL_OVERHEAD_BYTES;
    const pending: Pending = { call, key, done, startedAt: this.seconds, peer: undefined, pin: undefined };
    call.tag = this.pending.add(pending);
    this.route(pending);
  }

  /** Makes a call with a decoded request, and resolves with its encoded result. */
  async callEncoded(origin: CallOrigin, key: MethodKey, request: object): Promise<Uint8Array> {
    this.requireSupported(request);
    const call = callFrom(origin, key, encode(methodOf(key).request, request));
    const { error, result } = await new Promise<Answer>((done) => this.forward(call, routeKey(origin, request), done));
    if (error) throw Refusal.from(error);
    return result;
  }

  async call<K extends MethodKey>(key: K, request: RequestOf<K>, origin: CallOrigin = { app: "", userId: "" }) {
    return decode(methodOf(key).result, await this.callEncoded(origin, key, request)) as ResultOf<K>;
  }

  private route(pending: Pending): void {
    const pin = this.pins.size > 0 ? this.pins.get(pinName(pending)) : undefined;
    if (pin) pin.calls++;
    pending.pin = pin;
    pending.peer = pin?.peer ?? ownerOf(pending.key, this.open);
    pending.peer?.outgoing?.add(pending.call, pending.call.params.length);
  }

  private finish(pending: Pending, answer: Answer): void {
    const { call, pin } = pending;
    this.pending.delete(call.tag);
    this.unansweredBytes -= call.params.length + CALL_OVERHEAD_BYTES;
    if (pin) {
      pin.calls--;
      if (pin.calls === 0) this.pins.delete(pin.name);
    }
    pending.done(answer);
  }

  private expire(): void {
    this.seconds++;
    for (const pending of this.pending.values()) {
      if (this.seconds - pending.startedAt <= CALL_DEADLINE_SECONDS) break;
      this.finish(pending, failedAnswer(pending.call.tag, new Refusal("UNAVAILABLE")));
    }
  }

  /**
   * Moves the calls of lost nodes, and pins those whose owner changed. Doing it here keeps pins off the usual call's
   * path.
   */
  private reroute(): void {
    this.open = [...this.peers.values()].filter((peer) => peer.outgoing);
    this.pins.clear();
    for (const pending of this.pending.values()) {
      const { peer } = pending;
      pending.pin = undefined;
      if (!peer?.outgoing) {
        this.route(pending);
      } else if (pending.call.session && peer !== ownerOf(pending.key, this.open)) {
        const name = pinName(pending);
        pending.pin = this.pins.get(name) ?? { name, peer, calls: 0 };
        pending.pin.calls++;
        this.pins.set(name, pending.pin);
      }
    }
  }

  private readonly followCluster = (): void => {
    this.isUpgrading = hasFirstReleaseNodes(this.cluster);
    const addresses = new Set(this.cluster.nodes("logic").map((node) => node.address));
    for (const peer of this.peers.values()) if (!addresses.has(peer.address)) this.drop(peer);
    for (const address of addresses) if (!this.peers.has(address)) this.connect(address);
  };

  private drop(peer: Peer): void {
    this.peers.delete(peer.address);
    peer.link?.close();
    if (!peer.outgoing) return;
    peer.outgoing = undefined;
    this.reroute();
  }

  private connect(address: string): void {
    const peer: Peer = { address };
    this.peers.set(address, peer);
    peer.link = this.dial(address, {
      opened: () => {
        this.loggedFailures.delete(address);
        peer.outgoing = new TickBatcher((calls) => peer.outgoing && peer.link?.send({ calls }));
        this.reroute();
      },
      received: ({ answers }) => {
        for (const answer of answers) {
          const pending = this.pending.get(answer.tag);
          if (pending) this.finish(pending, answer);
        }
      },
      broke: ({ message: cause }) => {
        if (!this.loggedFailures.has(address)) this.log.warn({ address, cause }, "no link to a logic node");
        this.loggedFailures.add(address);
        this.drop(peer);
        setTimeout(() => {
          const isRunning = this.timer !== undefined;
          if (isRunning) this.followCluster();
        }, REDIAL_MS).unref();
      },
    });
  }
}

const pinName = ({ call, key }: Pending) => `${call.session} ${key}`;
