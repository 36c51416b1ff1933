// Builds release 0.1.0 from the repository's history, once, in a folder outside the checkout.
import { execFile } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../../stack/node.js";
import type { TestServer } from "./index.js";

const COMMIT = "9de2340";
const run = (cwd: string, program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd });

/** Returns the built checkout. */
export async function buildFirstRelease(): Promise<string> {
  const folder = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "tidings", "releases", COMMIT);
  const builtMark = join(folder, ".built");
  if (existsSync(builtMark)) return folder;
  await run(ROOT, "git", "cat-file", "-e", `${COMMIT}^{commit}`).catch(() => {
    throw new Error(`This test needs commit ${COMMIT}. In a shallow clone, run: git fetch --unshallow`);
  });
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  await run(ROOT, "git", "archive", "--output", join(folder, "source.tar"), COMMIT);
  await run(folder, "tar", "-xf", "source.tar");
  await run(folder, "npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund");
  await run(folder, "npm", "run", "--silent", "build");
  writeFileSync(builtMark, "");
  return folder;
}

/** The oldest release that the server's database allows. */
export const oldestRelease = async (server: TestServer) =>
  String((await server.sql("SELECT value FROM installation WHERE name = 'oldestRelease'"))[0]!.value);
