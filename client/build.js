// Run from this folder. Bundles the SDK with the code generated from proto/. `--types` adds the declarations, which only a package needs.
import { execSync } from "node:child_process";
import { cpSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const shared = { entryPoints: ["src/index.ts"], bundle: true, packages: "external", target: "es2022" };
await build({ ...shared, format: "esm", outfile: "dist/index.js", logLevel: "error" });
await build({ ...shared, format: "cjs", outfile: "dist/index.cjs", logLevel: "error", platform: "node" });

if (process.argv.includes("--types")) {
  execSync("npx tsc --noEmit false --declaration --emitDeclarationOnly --outDir dist/esm", { stdio: "inherit" });
  // TypeScript takes a declaration's module format from the nearest package.json.
  cpSync("dist/esm", "dist/cjs", { recursive: true });
  writeFileSync("dist/cjs/package.json", JSON.stringify({ type: "commonjs" }));
  cpSync("../LICENSE", "dist/LICENSE");
}
