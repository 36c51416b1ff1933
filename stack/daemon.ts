import { Child, type Command } from "./child.js";

/** A server that keeps its ports and data while it is stopped, killed, frozen and started again. */
export abstract class Daemon {
  protected child?: Child;
  private endedByUs = false;
  private hasGotReady = false;
  private isFrozen = false;

  protected abstract command(): Command | Promise<Command>;
  /** Resolves if the server is ready now. */
  protected abstract probe(): Promise<unknown>;

  get pid(): number {
    return this.child!.pid;
  }

  get running(): boolean {
    return this.child?.running ?? false;
  }

  /** It has got ready, and has not been stopped, killed or frozen since. */
  get serving(): boolean {
    return this.running && this.hasGotReady && !this.endedByUs && !this.isFrozen;
  }

  /** It ended without being told to. */
  get crashed(): boolean {
    return this.child !== undefined && !this.running && !this.endedByUs;
  }

  /** Everything that it has written, over all its starts. */
  get output(): string {
    return this.child?.output ?? "";
  }

  /** Starts the process without waiting for it to get ready. */
  async launch(): Promise<void> {
    if (this.running) return;
    this.child = new Child(await this.command());
    this.endedByUs = false;
    this.hasGotReady = false;
    this.isFrozen = false;
  }

  async ready(): Promise<void> {
    await this.satisfies(() => this.probe());
    this.hasGotReady = true;
  }

  /** Tries `check` until it resolves, for as long as the server runs. */
  async satisfies(check: () => Promise<unknown>): Promise<void> {
    await this.child!.answers(check);
  }

  async start(): Promise<void> {
    await this.launch();
    await this.ready();
  }

  /** Shuts it down in good order, and gives its exit code. */
  async stop(): Promise<number | string | undefined> {
    this.endedByUs = true;
    return this.child?.stop();
  }

  /** `kill -9`. */
  async kill(): Promise<void> {
    this.endedByUs = true;
    await this.child?.kill();
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  /** Suspends the process. Its sockets stay open and answer nothing. */
  freeze(): void {
    this.isFrozen = true;
    this.child!.signal("SIGSTOP");
  }

  thaw(): void {
    this.isFrozen = false;
    this.child!.signal("SIGCONT");
  }
}
