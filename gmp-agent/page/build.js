// Builds dist/, which is committed so that the agent compiles without Node.
// With --check it writes nothing, and fails if dist/ is not what the source builds.

import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const licence = readFileSync("node_modules/uplot/LICENSE", "utf8").replaceAll("\r", "").trim();
const notice = `/*! Built from gmp-agent/page/src. It includes uPlot:\n\n${licence}\n*/`;

const { outputFiles } = await build({
  entryPoints: ["src/index.html", "src/icon.svg", "src/page.css", "src/page.ts"],
  loader: { ".html": "copy", ".svg": "copy" },
  banner: { js: notice, css: notice },
  target: ["chrome111", "firefox115", "safari16.4"],
  bundle: true,
  minify: true,
  outdir: "dist",
  write: false,
});

for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`${path} is not what its source builds: run \`npm run build\``);
    process.exitCode = 1;
  }
}
