// The whole suite starts hundreds of processes, and each would spend most of a second finding and compiling its modules.
// So dist/ is joined into one script, which bundle-launcher.js runs with V8's code cache.
import { copyFileSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";
import { ROOT, TIDINGS } from "../../../dist/stack/node.js";

/** The first is large and seldom loaded. The others find native code or .proto files by their own path. */
const UNBUNDLED = [
  "@aws-sdk/credential-provider-node",
  "libsql",
  "sharp",
  "bufferutil",
  "@grpc/reflection",
  "grpc-health-check",
];

/** A script cannot import, so it requires what is left out of it. */
const requireTheRest = {
  name: "require-the-rest",
  setup(builder) {
    builder.onResolve({ filter: /^[^./]/ }, ({ path, kind }) => {
      if (!isBuiltin(path) && !UNBUNDLED.includes(path)) return undefined;
      return kind === "require-call" ? { path, external: true } : { path, namespace: "required" };
    });
    builder.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

/** Modules go on finding their files, such as the chat page, in dist/. */
const keepModuleUrls = {
  name: "keep-module-urls",
  setup(builder) {
    builder.onLoad({ filter: /\.js$/, namespace: "file" }, ({ path }) => {
      if (!path.startsWith(`${ROOT}dist/`)) return undefined;
      const url = JSON.stringify(pathToFileURL(path).href);
      return { contents: readFileSync(path, "utf8").replaceAll("import.meta.url", url) };
    });
  },
};

/** Writes the bundle into `folder`, and returns a program to run in place of `tidings`. */
export async function bundleServer(folder) {
  await build({
    entryPoints: [TIDINGS],
    outfile: join(folder, "bundle.js"),
    bundle: true,
    platform: "node",
    format: "esm",
    banner: { js: `(async (requireFrom) => { "use strict"; const require = requireFrom(${JSON.stringify(TIDINGS)});` },
    footer: { js: "})" },
    plugins: [requireTheRest, keepModuleUrls],
    logLevel: "error",
  });
  const launcher = join(folder, "tidings.mjs");
  copyFileSync(fileURLToPath(new URL("bundle-launcher.js", import.meta.url)), launcher);
  return launcher;
}
