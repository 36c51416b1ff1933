import { Refusal } from "../../common/errors.js";
import type { Address, Qualified } from "../../common/ids.js";
import type { Commits } from "./commits.js";
import type { Errand, Job } from "./draft.js";

/** Under the length at which MariaDB turns an IN list into a join. */
const MAX_BATCH_CONVERSATIONS = 999;
const MAX_BATCH_JOBS = 2000;
/** Keeps a commit short, and its deliveries well under the size of one AMQP message. */
const MAX_BATCH_BYTES = 2 << 20;
const MAX_WAITING_BYTES = 128 << 20;
/** Behind a slow database, a refusal now is better than an answer after the caller's deadline. */
const MAX_WAIT_SECONDS = 5;

/** Group commit for one lane. There is no timer: whatever arrives during one commit is the next batch. */
export class WriteLane {
  /** In the order in which each conversation's oldest job arrived. Replaced at each batch, for the reason in `Tagged`. */
  private waiting = new Map<Qualified, Errand>();
  /** Conversations whose earlier jobs are being committed apart, with how many such commits hold each. */
  private readonly setAside = new Map<Qualified, number>();
  /** Slow changes go one at a time, so that they take one connection. */
  private lastSlowCommit = Promise.resolve();
  private isRunning = false;
  private waitingJobs = 0;
  private waitingBytes = 0;
  private lastCommitSeconds = 0;

  constructor(
    private readonly commits: Commits,
    private readonly maxWaiting: number,
    private readonly onBatch: (jobs: number, seconds: number) => void,
  ) {}

  add(address: Address, job: Job): void {
    const waitSeconds = Math.floor(this.waitingJobs / MAX_BATCH_JOBS) * this.lastCommitSeconds;
    if (this.waitingJobs >= this.maxWaiting || this.waitingBytes > MAX_WAITING_BYTES || waitSeconds > MAX_WAIT_SECONDS)
      return job.reject(new Refusal("OVERLOADED"));
    this.waitingJobs++;
    this.waitingBytes += job.bytes;
    const errand = this.waiting.get(address.qualified);
    if (errand) errand.jobs.push(job);
    else this.waiting.set(address.qualified, { address, jobs: [job] });
    this.wake();
  }

  private wake(): void {
    if (this.isRunning) return;
    this.isRunning = true;
    queueMicrotask(() => void this.run());
  }

  private async run(): Promise<void> {
    while (true) {
      const [before, startedAt] = [this.waitingJobs, performance.now()];
      const batch = this.takeBatch();
      if (batch.length === 0) break;
      const jobs = before - this.waitingJobs;
      await this.commits.commit(batch, this.hold);
      this.lastCommitSeconds = (performance.now() - startedAt) / 1000;
      this.onBatch(jobs, this.lastCommitSeconds);
    }
    this.isRunning = false;
  }

  private takeBatch(): Errand[] {
    const batch: Errand[] = [];
    const rest: Errand[] = [];
    let [jobCount, bytes] = [0, 0];
    const hasRoom = () => jobCount < MAX_BATCH_JOBS && bytes < MAX_BATCH_BYTES;
    const { waiting } = this;
    this.waiting = new Map();
    for (const errand of waiting.values()) {
      const { address, jobs } = errand;
      const isHeld = this.setAside.size > 0 && this.setAside.has(address.qualified);
      if (isHeld || !hasRoom() || batch.length === MAX_BATCH_CONVERSATIONS) {
        this.waiting.set(address.qualified, errand);
        continue;
      }
      let taken = 0;
      // A change that does its own loading would not see the others of its batch, nor they its writes.
      do {
        bytes += jobs[taken++]!.bytes;
        jobCount++;
      } while (taken < jobs.length && hasRoom() && !jobs[taken]!.change.load && !jobs[0]!.change.load);
      const left = taken < jobs.length && { address, jobs: jobs.splice(taken) };
      // One that merely came last keeps its place. At the back it could come last again and again.
      if (left && batch.length > 0 && !hasRoom()) this.waiting.set(address.qualified, left);
      else if (left) rest.push(left);
      if (jobs[0]!.change.isSlow) this.commitApart(errand);
      else batch.push(errand);
    }
    for (const errand of rest) this.waiting.set(errand.address.qualified, errand);
    this.waitingJobs -= jobCount;
    this.waitingBytes -= bytes;
    return batch;
  }

  private commitApart(errand: Errand): void {
    this.lastSlowCommit = this.lastSlowCommit.then(() => this.commits.commit([errand], this.hold));
    this.hold([errand], this.lastSlowCommit);
  }

  private readonly hold = (errands: Errand[], work: Promise<void>): void => {
    const count = (step: number) => {
      for (const { address } of errands) {
        const holds = (this.setAside.get(address.qualified) ?? 0) + step;
        if (holds > 0) this.setAside.set(address.qualified, holds);
        else this.setAside.delete(address.qualified);
      }
    };
    count(1);
    void work.then(() => {
      count(-1);
      this.wake();
    });
  };
}
