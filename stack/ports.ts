import { randomInt } from "node:crypto";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

// Below the ports that Linux (from 32768) and macOS (from 49152) give to outgoing connections.
const FIRST_PORT = 12_000;
const LAST_PORT = 32_000;
const ATTEMPTS = 200;

/**
 * Finds a free TCP port that stays ours until this process ends, even while its server is down for a restart.
 * The claim is the UDP port of the same number: parallel test runs cannot both hold it, and a crash releases it.
 */
export async function claimPort(): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    const claim = createSocket("udp4").unref();
    try {
      await once(claim.bind(port, LOOPBACK), "listening");
      const trial = createServer().listen(port, LOOPBACK);
      await once(trial, "listening");
      await once(trial.close(), "close");
      return port;
    } catch (error) {
      claim.close();
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
  throw new Error(`Found no free port from ${FIRST_PORT} to ${LAST_PORT}.`);
}
