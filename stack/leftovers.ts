import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";

/**
 * Runs a shell command when this process ends in any way, `kill -9` included, which no exit handler would see.
 * The shell waits for the end of a pipe that only we hold. Returns the function that calls it off.
 */
export function afterOurExit(command: string, argument: string): () => void {
  const shell = spawn("sh", ["-c", `read -r _; ${command}`, "sh", argument], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  shell.unref();
  if (shell.stdin instanceof Socket) shell.stdin.unref();
  return () => shell.kill("SIGKILL");
}

/** A folder that does not outlive this process. */
export class Scratch {
  /** `/tmp` is often in memory, where a commit would cost nothing. `/var/tmp` is on disk. */
  readonly path = mkdtempSync(join(process.env.STACK_DIR ?? "/var/tmp", "tidings-"));
  // The pause lets the processes that write here die first.
  private readonly callOff = afterOurExit('sleep 1; rm -rf "$1"', this.path);

  file(name: string): string {
    return join(this.path, name);
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true, maxRetries: 3 });
    this.callOff();
  }
}
