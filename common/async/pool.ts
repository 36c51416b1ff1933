/** Lends a fixed set of items, to borrowers in the order in which they asked. */
export class Pool<Item> {
  private readonly borrowers: ((item: Item) => void)[] = [];

  /** The item returned last is lent first, so the others stay unused until they are needed. */
  constructor(private readonly free: Item[]) {}

  take(): Promise<Item> {
    if (this.free.length > 0) return Promise.resolve(this.free.pop()!);
    return new Promise((resolve) => this.borrowers.push(resolve));
  }

  /** Holds an item for as long as `work` takes. */
  async lend<Result>(work: (item: Item) => Promise<Result>): Promise<Result> {
    const item = await this.take();
    try {
      return await work(item);
    } finally {
      this.put(item);
    }
  }

  put(item: Item): void {
    const borrower = this.borrowers.shift();
    if (borrower) borrower(item);
    else this.free.push(item);
  }
}
