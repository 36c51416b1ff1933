import { BareSocket, TEXT, toFrame, type FrameReader } from "../bare-socket.js";
import { StampedFrame } from "../stamped-frame.js";
import type { Address, Client, Listener } from "../target.js";

/** A peer server's text protocol, for one user. */
export interface PeerProtocol {
  url: URL;
  subprotocol?: string;
  opcode?: number;
  needsRedials?: boolean;
  /** Signing in: what to send, if anything, and what the answer to wait for contains. */
  steps: [send: string | undefined, awaited: string][];
  /** With `PLACEHOLDERS` in it. */
  message: string;
  /** Takes each frame after signing in. `text` is the frame in Latin-1, so its offsets are those of the bytes. */
  read(text: string, heard: (offset: number) => void, answer: (text: string) => void): void;
}

/** In a login storm, ejabberd now and then ignores a first frame, or closes on it. A real client would dial again. */
const REDIAL_MS = 500;
const MAX_DIALS = 20;

/** One user of a peer server. */
export function connectToPeer(
  protocol: PeerProtocol,
  user: number,
  address: Address,
  listener: Listener,
  dials = 1,
): Promise<Client> {
  const frameOf = (text: string) => toFrame(protocol.opcode ?? TEXT, Buffer.from(text));
  const outgoing = new StampedFrame(frameOf(protocol.message), user, address);
  const steps = [...protocol.steps];
  return new Promise((resolve, reject) => {
    const answer = (text: string) => void socket.write(frameOf(text));
    const takeStep = () => {
      if (steps.length === 0)
        resolve({ send: (number, time) => outgoing.send(socket, number, time), close: () => socket.close() });
      else if (steps[0]![0]) answer(steps[0]![0]);
    };
    let redial = protocol.needsRedials && dials < MAX_DIALS ? setTimeout(dialAgain, REDIAL_MS) : undefined;
    function dialAgain() {
      socket.close();
      resolve(connectToPeer(protocol, user, address, listener, dials + 1));
    }
    const reader: FrameReader = {
      opened: takeStep,
      broke(problem) {
        if (redial) return;
        reject(new Error(`User ${user} ${problem}.`));
        listener.failed(problem);
      },
      frame(bytes, start, end, now) {
        const text = bytes.toString("latin1", start, end);
        if (steps.length === 0)
          return protocol.read(text, (offset) => listener.received(bytes, start + offset, now), answer);
        clearTimeout(redial);
        redial = undefined;
        if (!text.includes(steps[0]![1])) return;
        steps.shift();
        takeStep();
      },
    };
    const socket = new BareSocket(protocol.url, protocol.subprotocol, reader);
  });
}
