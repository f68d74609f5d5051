// A job as the fragment of a link, which a browser sends to no server: #simulate?pp=4&microbatches=8
import type { HeldFile } from "../engine/protocol.ts";
import { fromBase64, gunzip, gzip, toBase64 } from "./bytes.ts";
import { type Flags, type Job, jobOf } from "./job.ts";

/** No flag has this name. */
const FILES = "_files";
/** The most that a link's files may hold. */
export const MOST_LINKED_BYTES = 4 << 20;

export type PackedFiles = [name: string, base64: string][];

export function packFiles(files: HeldFile[]): PackedFiles {
  return files.map(({ name, bytes }) => [name, toBase64(bytes)]);
}

export function unpackFiles(files: PackedFiles): HeldFile[] {
  return files.map(([name, base64]) => ({ name: String(name), bytes: fromBase64(base64) }));
}

/** The settings alone. A script's variables and arguments may hold secrets as its text does, so they go with the files. */
export function fragmentOf({ verb, flags }: Job, picture: Flags): string {
  const settings = new URLSearchParams({ ...flags, ...picture });
  settings.delete("env");
  return `#${verb}?${settings.toString().replaceAll("%2C", ",")}`;
}

export async function fragmentWithFiles(job: Job, picture: Flags): Promise<string> {
  const packed = await gzip(JSON.stringify([packFiles(job.files), job.inputs, job.args, job.flags.env]));
  const text = toBase64(packed).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  return `${fragmentOf(job, picture)}&${FILES}=${text}`;
}

/** Throws if the link's files are damaged. */
export async function readFragment(fragment: string): Promise<Job> {
  const [, verb, query] = /^#?([^?]*)\??(.*)/s.exec(fragment) ?? [];
  const { [FILES]: text, ...flags } = Object.fromEntries(new URLSearchParams(query));
  if (!text) return jobOf({ verb, flags });
  const unzipped = gunzip(fromBase64(text.replaceAll("-", "+").replaceAll("_", "/")), 2 * MOST_LINKED_BYTES);
  const [files, inputs, args, env] = (await unzipped.json()) as [PackedFiles, unknown[], unknown[], unknown];
  if (typeof env === "string") flags.env = env;
  return jobOf({ verb, flags, inputs: inputs.map(String), args: args.map(String) }, unpackFiles(files));
}
