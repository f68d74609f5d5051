// Browsers unpack Brotli only from a server, so the page brings a decoder.
import init, { decompress } from "brotli-dec-wasm/web";
import * as decoder from "brotli-dec-wasm/web/bg.wasm";

export async function unbrotli(bytes: Uint8Array): Promise<Uint8Array<ArrayBuffer>> {
  // The package's types describe a linked module, but bundle.js gives its bytes.
  await init({ module_or_path: (decoder as unknown as { default: Uint8Array<ArrayBuffer> }).default });
  return decompress(bytes) as Uint8Array<ArrayBuffer>;
}
