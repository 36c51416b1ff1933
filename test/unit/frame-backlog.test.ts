import { FrameBacklog } from "../../connect/calls/frame-backlog.js";
import type { Session } from "../../connect/sessions/session.js";

const MIB = 1 << 20;

/** Every connection begins with too much unanswered, so that its large frames wait. */
function createBacklog() {
  const read: number[] = [];
  const closed: string[] = [];
  let onRead = () => {};
  const backlog = new FrameBacklog((_session, frame) => {
    read.push(frame.length);
    onRead();
  });

  function connect(name: string, waitingBytes: number): Session {
    const close = () => {
      closed.push(name);
      backlog.closed(session);
    };
    const session = { unansweredBytes: MIB, close } as unknown as Session;
    backlog.add(session, Buffer.alloc(waitingBytes));
    return session;
  }
  const untilRead = (frames: number) =>
    new Promise<void>((resolve) => (onRead = () => read.length === frames && resolve()));
  return { backlog, connect, untilRead, read, closed };
}

test("frames wait until the connection's calls are answered, and a small one does not pass them", async () => {
  const { backlog, connect, untilRead, read } = createBacklog();
  const session = connect("a", 5000);
  backlog.add(session, Buffer.alloc(10));
  expect(read).toEqual([]);

  session.unansweredBytes = 0;
  backlog.resume(session);
  await untilRead(2);
  expect(read).toEqual([5000, 10]);
});

test("one connection may have a large burst waiting, but not once the node is crowded", () => {
  const { backlog, connect, closed } = createBacklog();
  const greedy = connect("greedy", 15 * MIB);
  connect("modest", 1.5 * MIB);
  expect(closed).toEqual([]);

  backlog.add(greedy, Buffer.alloc(5000));
  expect(closed).toEqual(["greedy"]);
});

test("a full node closes the connection that has the most", () => {
  const { connect, closed } = createBacklog();
  connect("largest", 1.5 * MIB);
  for (let i = 0; i < 62; i++) connect(`other-${i}`, MIB);
  expect(closed).toEqual([]);

  connect("last", MIB);
  expect(closed).toEqual(["largest"]);
});
