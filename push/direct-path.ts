// Push's end of the direct path. docs/contributing/design.md explains it.
import { waitForDrain } from "../common/async/async.js";
import { TickBatcher } from "../common/async/tick-batcher.js";
import { isOfFirstRelease, type Cluster } from "../common/cluster/cluster.js";
import type { Dial, Link } from "../common/cluster/links.js";
import {
  DirectReport,
  type DeliveryBatch,
  type DirectBatch,
  type DirectBatches,
} from "../proto/gen/tidings/internal/v1/tiers.js";
import type { Progress } from "./progress.js";

const REDIAL_MS = 250;

/** Resolves once the batch's writes are on their way. */
type HandleDirect = (queue: string, batch: DeliveryBatch) => Promise<Progress>;
type Note = (report: DirectReport) => void;

/** Takes one logic node's batches, and reports what becomes of them. */
class LogicLink {
  isOpen = false;
  private readonly link: Link<DirectReport>;
  /** The tags of the batches that share each `Progress`, until they are written. */
  private readonly tags = new Map<Progress, number[]>();
  private readonly notes = new TickBatcher<Note>((notes) => {
    const report = DirectReport.create();
    for (const note of notes) note(report);
    if (this.isOpen) this.link.send(report);
  });

  constructor(
    address: string,
    dial: Dial<DirectReport, DirectBatches>,
    private readonly handle: HandleDirect,
    ended: () => void,
  ) {
    const end = () => {
      this.close();
      ended();
    };
    this.link = dial(address, {
      opened: () => (this.isOpen = true),
      received: ({ batches, isDrained }) => {
        for (const batch of batches) this.take(batch);
        if (isDrained) end();
      },
      broke: end,
    });
  }

  report(note: Note): void {
    this.notes.add(note);
  }

  close(): void {
    this.isOpen = false;
    this.link.close();
  }

  private take({ tag, queue, batch }: DirectBatch): void {
    this.handle(queue, batch!).then(
      (progress) => {
        const tags = this.tags.get(progress);
        if (tags) tags.push(tag);
        else void this.follow(progress, [tag]);
      },
      () => this.report(({ refused }) => refused.push(tag)),
    );
  }

  private async follow(progress: Progress, tags: number[]): Promise<void> {
    this.tags.set(progress, tags);
    await progress.written;
    this.tags.delete(progress);
    this.report(({ written }) => written.push(...tags));
    const isFinished = await progress.finished;
    this.report((report) => (isFinished ? report.finished : report.refused).push(...tags));
  }
}

/** Keeps a link open to each logic node. A link outlasts its node's lease, since a stopping node still has batches. */
export class DirectPath {
  private readonly links = new Map<string, LogicLink>();
  private isRunning = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly dial: Dial<DirectReport, DirectBatches>,
    private readonly handle: HandleDirect,
  ) {}

  start(): void {
    this.isRunning = true;
    this.cluster.on("change", this.followCluster);
    this.followCluster();
  }

  /** Waits until logic has heard the end of every batch that it sent here, so that it sends none again. */
  async stop(): Promise<void> {
    this.isRunning = false;
    this.cluster.off("change", this.followCluster);
    this.reportToAll((report) => (report.isStopping = true));
    await waitForDrain(() => [...this.links.values()].filter(({ isOpen }) => isOpen).length);
    for (const link of this.links.values()) link.close();
  }

  /** Only the node that sent the fence knows it. */
  echo(fence: string): void {
    if (this.isRunning) this.reportToAll(({ fences }) => fences.push(fence));
  }

  /** Says that this node no longer consumes the queue. */
  release(queue: string): void {
    this.reportToAll(({ released }) => released.push(queue));
  }

  private reportToAll(note: Note): void {
    for (const link of this.links.values()) link.report(note);
  }

  private readonly followCluster = (): void => {
    if (!this.isRunning) return;
    for (const node of this.cluster.nodes("logic")) {
      const { address } = node;
      if (this.links.has(address) || isOfFirstRelease(node)) continue;
      const ended = () => {
        this.links.delete(address);
        setTimeout(this.followCluster, REDIAL_MS).unref();
      };
      this.links.set(address, new LogicLink(address, this.dial, this.handle, ended));
    }
  };
}
