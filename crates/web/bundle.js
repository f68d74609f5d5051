// Writes the app as one page: node bundle.js ENGINE.wasm PAGE.html
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { brotliCompressSync, constants, gzipSync } from "node:zlib";

import { build } from "esbuild";

const MOST_GZIPPED_BYTES = 4e6;
// Brotli packs the module a quarter smaller than gzip, which more than pays for its decoder.
const BROTLI = { [constants.BROTLI_PARAM_QUALITY]: 10, [constants.BROTLI_PARAM_LGWIN]: 24 };

const [wasm, output] = process.argv.slice(2);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const text = (path) => readFileSync(path, "utf8");
const options = { bundle: true, minify: true, write: false, outdir: "out", target: "es2022", legalComments: "none" };

const worker = await build({ ...options, entryPoints: [here("app/engine/worker.ts")] });
const app = await build({
  ...options,
  entryPoints: [here("app/main.tsx")],
  format: "esm",
  metafile: true,
  loader: { ".sh": "binary", ".csv": "binary", ".gz": "binary", ".wasm": "binary", ".svg": "dataurl" },
  define: { WORKER_SCRIPT: JSON.stringify(worker.outputFiles[0].text) },
});
const [script, style] = [".js", ".css"].map((ending) => app.outputFiles.find((file) => file.path.endsWith(ending)).text);

// The licences of what the page bundles ask to travel with it.
const packages = new Set(Object.keys(app.metafile.inputs).flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
const licences = [...packages].sort().flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map((name) => `${folder.split("node_modules/").at(-1)}\n${text(`${folder}/${name}`)}`),
);

const slots = {
  script,
  style,
  hash: `sha256-${createHash("sha256").update(script).digest("base64")}`,
  icon: encodeURIComponent(text(here("app/ui/icon.svg")).trim()),
  engine: brotliCompressSync(readFileSync(wasm), { params: BROTLI }).toString("base64"),
  licences: [...licences, `The font of PNG pictures\n${text(here("../render/font/OFL.txt"))}`].join("\n\n"),
};
const page = text(here("app/index.html")).replace(/\{\{(\w+)\}\}/g, (_, name) => slots[name]);
const gzipped = gzipSync(page).length;
if (gzipped > MOST_GZIPPED_BYTES) throw new Error(`the page has ${gzipped} bytes gzipped, and may have ${MOST_GZIPPED_BYTES}`);
mkdirSync(dirname(output), { recursive: true });
writeFileSync(output, page);
console.log(`wrote ${output}: ${(page.length / 1e6).toFixed(2)} MB, ${(gzipped / 1e6).toFixed(2)} MB gzipped`);
