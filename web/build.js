// Run from this folder. Builds the console in dist/web/console/, and what `tidings dev` needs: the chat page in
// dist/web/page/, and its bot in dist/web/bot.js.
import { rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("../dist/web", { recursive: true, force: true });

const shared = { bundle: true, format: "esm", target: "es2022", logLevel: "error" };
const buildPage = (folder) =>
  build({
    ...shared,
    entryPoints: [`${folder}/index.html`, "page/icon.svg", `${folder}/main.tsx`, `${folder}/main.css`],
    entryNames: "[name]",
    loader: { ".html": "copy", ".svg": "copy" },
    minify: true,
    outdir: `../dist/web/${folder}`,
  });

await Promise.all([
  buildPage("page"),
  buildPage("console"),
  build({ ...shared, entryPoints: ["bot/bot.ts"], platform: "node", external: ["ws"], outdir: "../dist/web" }),
]);
