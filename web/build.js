// Run from this folder. Builds what `tidings dev` needs: the chat page in dist/web/page/, and its bot in dist/web/bot.js.
import { rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("../dist/web", { recursive: true, force: true });

const shared = { bundle: true, format: "esm", target: "es2022", logLevel: "error" };
await Promise.all([
  build({
    ...shared,
    entryPoints: ["page/index.html", "page/icon.svg", "page/main.tsx", "page/main.css"],
    loader: { ".html": "copy", ".svg": "copy" },
    minify: true,
    outdir: "../dist/web/page",
  }),
  build({ ...shared, entryPoints: ["bot/bot.ts"], platform: "node", external: ["ws"], outdir: "../dist/web" }),
]);
