// Runs the WebAssembly module off the page's thread. src/abi.rs is the other side.
import type { FromWorker, ToWorker } from "./protocol.ts";

interface Exports {
  memory: WebAssembly.Memory;
  reserve(length: number): number;
  serve(requestLength: number): void;
}

const PROGRESS_EVERY_MS = 50;

let wasm: Exports;
let [lastProgress, panic] = [0, ""];

const send = (message: FromWorker, transfer: Transferable[] = []): void => postMessage(message, { transfer });
// WebAssembly's numbers arrive signed.
const memory = (at: number, length: number): Uint8Array => new Uint8Array(wasm.memory.buffer, at >>> 0, length >>> 0);
const text = (at: number, length: number): string => new TextDecoder().decode(memory(at, length));

const page = {
  now: (): number => performance.now(),
  progress(share: number): void {
    if (performance.now() - lastProgress < PROGRESS_EVERY_MS) return;
    lastProgress = performance.now();
    send({ progress: share });
  },
  reply_json: (at: number, length: number): void => send(JSON.parse(text(at, length)) as FromWorker),
  reply_bytes(at: number, length: number): void {
    const value = memory(at, length).slice();
    send({ value }, [value.buffer]);
  },
  panicked(at: number, length: number): void {
    panic = text(at, length);
  },
};

/** plotters imports the DOM to measure text, which our charts never ask of it. */
function importsOf(module: WebAssembly.Module): WebAssembly.Imports {
  const imports: WebAssembly.Imports = {};
  for (const { module: from, name } of WebAssembly.Module.imports(module)) {
    (imports[from] ??= {})[name] = (): never => {
      throw new Error(`${name} is not provided`);
    };
  }
  return { ...imports, page };
}

onmessage = ({ data }: MessageEvent<ToWorker>): void => {
  try {
    if ("module" in data) {
      wasm = new WebAssembly.Instance(data.module, importsOf(data.module)).exports as unknown as Exports;
      return;
    }
    // The request as JSON, and then its files' bytes.
    const files = data.files?.map(({ name, bytes }) => [name, bytes.length]);
    const parts = [new TextEncoder().encode(JSON.stringify({ ...data, files })), ...(data.files ?? []).map((file) => file.bytes)];
    let at = wasm.reserve(parts.reduce((sum, part) => sum + part.length, 0));
    for (const part of parts) {
      memory(at, part.length).set(part);
      at += part.length;
    }
    wasm.serve(parts[0].length);
  } catch (error) {
    send({ crash: panic || String(error) });
  }
};
