/** One end of a long-lived stream between two nodes. Batches arrive in the order sent, until it breaks. */
export interface Link<Out> {
  /** Never refuses, so the sender bounds how much it leaves unanswered. */
  send(batch: Out): void;
  /** After this the listener hears nothing more. */
  close(): void;
}

export interface LinkListener<In> {
  /** The other node has accepted the link. */
  opened(): void;
  received(batch: In): void;
  /** Nothing more will arrive, and what was sent last may not have. */
  broke(cause: Error): void;
}

export type Dial<Out, In> = (address: string, listener: LinkListener<In>) => Link<Out>;

/** The serving end: given the way to answer on a new link, returns what takes that link's batches. */
export type Accept<In, Out> = (answer: (batch: Out) => void) => (batch: In) => void;

/** Links to a tier in this process, passing batches as they are. */
export const directDial =
  <Out, In>(accept: Accept<Out, In>): Dial<Out, In> =>
  (_address, listener) => {
    let isOpen = true;
    const take = accept((batch) => queueMicrotask(() => isOpen && listener.received(batch)));
    queueMicrotask(() => listener.opened());
    return { send: take, close: () => (isOpen = false) };
  };
