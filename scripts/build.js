// Generates code from proto/ and compiles the server into dist/. `tsc` checks the types apart from this.
import { execSync } from "node:child_process";
import { chmodSync, mkdirSync, rmSync } from "node:fs";
import { build } from "esbuild";

const FOLDERS = ["cli", "common", "connect", "logic", "push", "proto", "backend", "bench", "stack"];
const run = (command, cwd) => execSync(command, { stdio: "inherit", cwd });

for (const folder of FOLDERS) rmSync(`dist/${folder}`, { recursive: true, force: true });
mkdirSync("dist/proto/gen", { recursive: true });

run("buf generate");
run("buf build --as-file-descriptor-set -o proto/gen/descriptors.binpb");
run("buf build --as-file-descriptor-set -o dist/proto/gen/descriptors.binpb");

await build({
  entryPoints: FOLDERS.map((folder) => `${folder}/**/*.ts`),
  outbase: ".",
  outdir: "dist",
  format: "esm",
  platform: "node",
  target: "node20",
  sourcemap: true,
  logLevel: "error",
});
chmodSync("dist/cli/main.js", 0o755);

for (const cwd of ["client", "web"]) run("node build.js", cwd);
