/** One end of a long-lived stream between two nodes. Batches arrive in the order sent, until it breaks. */
export interface Link<Out> {
  /** There is no backpressure, so the sender must limit how many batches it leaves unanswered. */
  send(batch: Out): void;
  /** After this call the listener is not called again. */
  close(): void;
}

interface LinkListener<In> {
  /** The other node has accepted the link. */
  opened(): void;
  received(batch: In): void;
  /** Nothing more will arrive, and what was sent last may not have. */
  broke(cause: Error): void;
}

export type Dial<Out, In> = (address: string, listener: LinkListener<In>) => Link<Out>;

/**
 * The server's end of a link. It is called for each new link, with a function to answer on it and one that takes a
 * listener for its end. It returns the link's batch handler.
 */
export type Accept<In, Out> = (
  answer: (batch: Out) => void,
  onEnd: (listener: () => void) => void,
) => (batch: In) => void;

/** Dials a tier in this same process. Batches are passed as objects, without encoding. */
export const directDial =
  <Out, In>(accept: Accept<Out, In>): Dial<Out, In> =>
  (_address, listener) => {
    let isOpen = true;
    let ended: (() => void) | undefined;
    const take = accept(
      (batch) => queueMicrotask(() => isOpen && listener.received(batch)),
      (endListener) => (ended = endListener),
    );
    queueMicrotask(() => listener.opened());
    return {
      send: take,
      close() {
        isOpen = false;
        ended?.();
      },
    };
  };
