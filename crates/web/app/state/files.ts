// Takes in files that were dropped, chosen or pasted, and puts them on the command line.
import type { HeldFile } from "../engine/protocol.ts";
import { size } from "./bytes.ts";
import { type Job, jobOf, withFlags } from "./job.ts";

const [MOST_FILES, MOST_BYTES] = [2000, 512e6];
const MOST_EDITED_BYTES = 4 << 20;

/** The file's text, if it is UTF-8 and small enough to edit. */
export function textOf({ bytes }: HeldFile): string | null {
  try {
    return bytes.length > MOST_EDITED_BYTES ? null : new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}

function opening({ bytes }: HeldFile): string {
  return new TextDecoder().decode(bytes.subarray(0, 1 << 16));
}

/** A name for pasted text, by its first lines. It can be changed on the page. */
const NAMES: [RegExp, string][] = [
  [/^\s*\{[^]*"model_type"\s*:/, "config.json"],
  [/^\s*\{/, "pasted.json"],
  [/^[\s,"]*\(?\d+[A-Z_]+\d/, "schedule.csv"],
  [/^step,/, "spans.csv"],
  [/^#!.*sh\b|\\\r?$/m, "train.sh"],
  [/^\[[\w.]+\]\s*$/m, "pasted.toml"],
  [/^(from \S+ )?import \w/m, "pasted.py"],
  [/\biteration +\d+\/|\bstep: +\d+ +loss:/, "train.log"],
  [/^\w+:( |$)/m, "pasted.yaml"],
];

export function pasted(text: string, job: Job): HeldFile {
  const first = NAMES.find(([pattern]) => pattern.test(text.slice(0, 1 << 16)))?.[1] ?? "train.sh";
  let name = first;
  for (let count = 2; job.files.some((file) => file.name === name); count++) name = first.replace(".", `-${count}.`);
  return { name, bytes: new TextEncoder().encode(text) };
}

/** The job with these files too. Its first input replaces the flags, which would override what the file says. */
export function withFiles(job: Job, added: HeldFile[]): Job {
  const isNew = (file: HeldFile): boolean => !job.files.some(({ name }) => name === file.name);
  const files = [...job.files.map((file) => added.find(({ name }) => name === file.name) ?? file), ...added.filter(isNew)];
  const model = added.find((file) => /"model_type"\s*:/.test(opening(file)) && /^[^/]*\.json$/.test(file.name));
  // A folder goes on the command line as a whole.
  const named = added.filter((file) => file !== model && isNew(file)).map(({ name }) => name.split("/")[0]);
  const inputs = [...new Set([...job.inputs, ...named])];
  const timed = added.some((file) => /\.(csv|gz)$/.test(file.name) || /"(traceEvents|schemaVersion)"/.test(opening(file)));
  const fresh = job.inputs.length === 0 && inputs.length > 0;
  const next = fresh ? jobOf({ verb: timed ? "simulate" : "check", inputs }, files) : { ...job, inputs, files };
  return model ? withFlags(next, { model: model.name }) : next;
}

/** Renames a file, or with null removes it, on the command line too. */
export function withFileRenamed(job: Job, name: string, to: string | null): Job {
  const files = job.files.flatMap((file) => (file.name !== name ? file : to === null ? [] : { ...file, name: to }));
  const emptied = (input: string): boolean => name.startsWith(`${input}/`) && !files.some((file) => file.name.startsWith(`${input}/`));
  const inputs = job.inputs.flatMap((input) => (input === name ? (to ?? []) : emptied(input) ? [] : input));
  const flags = Object.keys(job.flags).filter((flag) => job.flags[flag] === name);
  return withFlags({ ...job, files, inputs }, Object.fromEntries(flags.map((flag) => [flag, to])));
}

export async function read(found: [path: string, file: File][]): Promise<HeldFile[]> {
  const bytes = found.reduce((sum, [, file]) => sum + file.size, 0);
  if (found.length > MOST_FILES) throw new Error(`The page holds up to ${MOST_FILES} files. Choose fewer, or use the command.`);
  if (bytes > MOST_BYTES) throw new Error(`These files have ${size(bytes)}, and the page holds ${size(MOST_BYTES)}. Use the command.`);
  return Promise.all(found.map(async ([name, file]) => ({ name, bytes: new Uint8Array(await file.arrayBuffer()) })));
}

/** The dropped files, and those in dropped folders. */
export async function dropped(transfer: DataTransfer): Promise<HeldFile[]> {
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some((entry) => entry.isDirectory)) return read([...transfer.files].map((file) => [file.name, file]));
  const found: [string, File][] = [];
  for (const entry of entries) {
    if (found.length > MOST_FILES) break;
    if (entry.isFile) {
      found.push([entry.fullPath.slice(1), await new Promise<File>((done, fail) => (entry as FileSystemFileEntry).file(done, fail))]);
    } else if (!entry.name.startsWith(".")) {
      const reader = (entry as FileSystemDirectoryEntry).createReader();
      const more = (): Promise<FileSystemEntry[]> => new Promise((done, fail) => reader.readEntries(done, fail));
      for (let some = await more(); some.length > 0; some = await more()) entries.push(...some);
    }
  }
  return read(found);
}
