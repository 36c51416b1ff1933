import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, rmdirSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";

/** A real file system of a few megabytes: a tmpfs in a mount namespace of its own, which needs no root. */
export async function makeSmallDisk(bytes: number) {
  const path = mkdtempSync(join(tmpdir(), "small-disk-"));
  // The namespace lasts until `cat` loses its input, which is no later than the end of this process.
  const script = 'mount -t tmpfs -o size="$1" tmpfs "$2" && echo mounted && exec cat';
  const holder = spawn("unshare", ["--map-root-user", "--mount", "sh", "-c", script, "sh", String(bytes), path]);
  const errors = text(holder.stderr);
  const exited = once(holder, "exit");
  if (!(await Promise.race([once(holder.stdout, "data"), exited.then(() => false)])))
    throw new Error(`This test needs Linux with unprivileged user namespaces. ${await errors}`);
  const fromOutside = `/proc/${holder.pid}/root${path}`;
  const freeBytes = () => statfsSync(fromOutside).bavail * statfsSync(fromOutside).bsize;
  return {
    /** Where the disk is, for a process that `wrapper` runs. */
    path,
    wrapper: ["nsenter", `--target=${holder.pid}`, "--user", "--mount", "--preserve-credentials"],
    freeBytes,
    /** The same place, for this process. */
    fromOutside,
    /** Takes every free byte, or only so many, as another program might. */
    fill(most = bytes) {
      try {
        appendFileSync(join(fromOutside, "filler"), Buffer.alloc(most));
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== "ENOSPC") throw error;
      }
    },
    async remove() {
      holder.stdin.end();
      await exited;
      rmdirSync(path);
    },
  };
}
