import { afterIdle } from "../../common/async/idle.js";
import type { Session } from "../sessions/session.js";

/** A smaller frame is read so quickly that it need not take turns. */
const LARGE_FRAME_BYTES = 2 << 10;
/** How long large frames may be read for in one tick. */
const MS_PER_TICK = 1.5;
/** More of one connection's calls would only wait in logic. */
const MAX_UNANSWERED_BYTES = 256 << 10;
const MAX_BACKLOG_BYTES = 64 << 20;
/** One user's largest burst fits. Past it, taking in floods would itself delay others, so no connection may hold much. */
const CROWDED_BYTES = 16 << 20;
const MAX_OWN_BYTES_IF_CROWDED = 2 << 20;
/** After a full tick, the node rests this much longer than the reading took. */
const IDLE_PER_MS_READ = 2;
/** About what a waiting frame takes in memory besides its bytes. */
const FRAME_OVERHEAD_BYTES = 256;

interface Backlog {
  frames: Buffer[];
  bytes: number;
}

/**
 * A socket cannot be paused, so large frames wait here instead. They are read a few in each tick of the event loop,
 * connections in turn, and only as fast as each connection's calls are answered.
 */
export class FrameBacklog {
  private readonly backlogs = new Map<Session, Backlog>();
  /** The sessions whose next frame can be read, in the order of their turns. */
  private readonly ready = new Set<Session>();
  private bytes = 0;
  private msThisTick = 0;
  private isScheduled = false;

  constructor(private readonly read: (session: Session, frame: Buffer) => void) {}

  /** Reads the frame now, or later and in order. */
  add(session: Session, frame: Buffer): void {
    let backlog = this.backlogs.size > 0 ? this.backlogs.get(session) : undefined;
    if (!backlog) {
      if (frame.length < LARGE_FRAME_BYTES) return this.read(session, frame);
      if (this.msThisTick < MS_PER_TICK && hasRoom(session)) return this.readCounted(session, frame);
      backlog = { frames: [], bytes: 0 };
      this.backlogs.set(session, backlog);
    }
    backlog.frames.push(frame);
    this.count(backlog, frame.length + FRAME_OVERHEAD_BYTES);
    if (this.bytes > CROWDED_BYTES && backlog.bytes > MAX_OWN_BYTES_IF_CROWDED) session.close("RATE_LIMITED");
    else if (this.bytes > MAX_BACKLOG_BYTES) this.largest().close("RATE_LIMITED");
    this.resume(session);
  }

  /** Call it when one of the session's calls has been answered. */
  resume(session: Session): void {
    if (this.backlogs.size === 0 || !this.backlogs.has(session) || !hasRoom(session)) return;
    this.ready.add(session);
    this.schedule();
  }

  /** Returns how many bytes were never read. */
  closed(session: Session): number {
    const dropped = this.backlogs.get(session)?.bytes ?? 0;
    this.bytes -= dropped;
    this.backlogs.delete(session);
    this.ready.delete(session);
    return dropped;
  }

  private schedule(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    setImmediate(() => {
      if (this.msThisTick < MS_PER_TICK) this.readSome();
      else afterIdle(IDLE_PER_MS_READ * this.msThisTick, () => this.readSome());
    });
  }

  private readSome(): void {
    this.isScheduled = false;
    this.msThisTick = 0;
    for (const session of this.ready) {
      if (this.msThisTick >= MS_PER_TICK) return;
      this.ready.delete(session);
      const backlog = this.backlogs.get(session)!;
      const frame = backlog.frames.shift()!;
      this.count(backlog, -frame.length - FRAME_OVERHEAD_BYTES);
      if (backlog.frames.length === 0) this.backlogs.delete(session);
      this.readCounted(session, frame);
      this.resume(session);
    }
  }

  private readCounted(session: Session, frame: Buffer): void {
    this.schedule();
    const startedAt = performance.now();
    this.read(session, frame);
    this.msThisTick += performance.now() - startedAt;
  }

  private count(backlog: Backlog, bytes: number): void {
    backlog.bytes += bytes;
    this.bytes += bytes;
  }

  private largest(): Session {
    const [session] = [...this.backlogs].reduce((most, each) => (each[1].bytes > most[1].bytes ? each : most));
    return session;
  }
}

const hasRoom = (session: Session) => session.unansweredBytes < MAX_UNANSWERED_BYTES;
