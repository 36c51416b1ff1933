/** A reader who is this close to the end is at the end. */
const END_SLACK_PX = 24;
/** Room above the first unread message, for the line that marks it. */
const UNREAD_MARGIN_PX = 72;
const HIGHLIGHT = "var(--accent-wash)";
const HIGHLIGHT_MS = 2000;

/** The scrolling element of a history: where the reader is in it, and how to keep them there when it changes. */
export class Viewport {
  /** The first message in view, and where it was in the content. Safari has no scroll anchoring of its own. */
  #anchor: { element: HTMLElement; top: number } | undefined;
  #scrollTop = 0;

  constructor(private readonly scroller: HTMLElement) {}

  get isAtEnd(): boolean {
    const { scrollHeight, scrollTop, clientHeight } = this.scroller;
    return scrollHeight - scrollTop - clientHeight < END_SLACK_PX;
  }

  /** Whether the reader has scrolled up since `remember`. The scroll event may not have come yet. */
  get hasMovedUp(): boolean {
    return this.scroller.scrollTop < this.#scrollTop - 1 && !this.isAtEnd;
  }

  /** The newest stored message whose end the reader has reached, or that fills half the view. */
  get lastSeenSeq(): number {
    const { scrollTop, clientHeight } = this.scroller;
    const isSeen = ({ offsetTop, offsetHeight, dataset }: HTMLElement) =>
      dataset.seq !== "0" &&
      offsetTop + Math.min(offsetHeight, clientHeight / 2) <= scrollTop + clientHeight + END_SLACK_PX;
    return Number(this.#messages().findLast(isSeen)?.dataset.seq ?? 0);
  }

  /** Scrolls to the end, or only so far that the message `seq` is still in view. */
  scrollToEnd(seq?: number): void {
    const limit = this.scroller.querySelector<HTMLElement>(`[data-seq="${seq ?? ""}"]`);
    this.scroller.scrollTop = limit ? limit.offsetTop - UNREAD_MARGIN_PX : this.scroller.scrollHeight;
  }

  /** Puts a message, or the next one if it is gone, in the middle of the view, and draws the eye and the focus to it. */
  reveal(seq: number): void {
    const element = this.#messages().find(({ dataset }) => Number(dataset.seq) >= seq);
    if (!element) return;
    const margin = Math.max(0, (this.scroller.clientHeight - element.offsetHeight) / 2);
    this.scroller.scrollTop = element.offsetTop - margin;
    element.focus({ preventScroll: true });
    element.animate({ background: [HIGHLIGHT, HIGHLIGHT, "transparent"] }, HIGHLIGHT_MS);
    this.remember();
  }

  /** Makes up for whatever was added or removed above the view since `remember`. */
  holdStill(): void {
    if (!this.#anchor?.element.isConnected) return;
    const shift = Math.round(this.#topOf(this.#anchor.element) - this.#anchor.top);
    if (shift !== 0) this.scroller.scrollTop += shift;
  }

  remember(): void {
    this.#scrollTop = this.scroller.scrollTop;
    const element = this.#messages().find(({ offsetTop, offsetHeight }) => offsetTop + offsetHeight > this.#scrollTop);
    this.#anchor = element && { element, top: this.#topOf(element) };
  }

  /** Where an element is in the content. Two values of `offsetTop` are each rounded, and can differ by a pixel too much. */
  #topOf(element: HTMLElement): number {
    const { scroller } = this;
    return element.getBoundingClientRect().top - scroller.getBoundingClientRect().top + scroller.scrollTop;
  }

  #messages(): HTMLElement[] {
    return [...this.scroller.querySelectorAll("article")];
  }
}
