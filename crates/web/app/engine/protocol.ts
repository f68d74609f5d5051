// What the page asks of the WebAssembly module, and what comes back. src/engine.rs is the other side.
import type { Answer } from "../../../render/viewer/answer.js";

export interface HeldFile {
  name: string;
  bytes: Uint8Array<ArrayBuffer>;
}

/** A flag, as `--help` has it. */
export interface Flag {
  name: string;
  help: string;
  heading: string;
  kind: "switch" | "boolean" | "value" | "repeated";
  choices: string[];
}

/** A command line taken apart. A switch has the value "", and a repeated flag's values stand on a line each. */
export interface Command {
  verb: string;
  inputs: string[];
  flags: Record<string, string>;
  args: string[];
}

export interface Outcome {
  answer: Answer;
  /** The degrees and batch sizes that were given or worked out, by their flags. */
  layout: Record<string, number>;
  /** For each fix of each finding; null where the change is left to the user. */
  fixes: (Changes | null)[][];
  /** The same for the rows of the first table, if they are plans. */
  plans: (Changes | null)[];
}

/** What a fix or a plan does: files' new texts, and flags' new values. Null removes a flag. */
export interface Changes {
  files: Record<string, string>;
  flags: Record<string, string | null>;
  args?: string[];
}

/** Each request's fields and its reply. Those after `run` are about its result. */
export interface Requests {
  verbs: [object, { name: string; about: string; flags: Flag[] }[]];
  split: [{ line: string }, Command | { printed: string }];
  print: [{ words: string[] }, string];
  run: [{ words: string[]; files: HeldFile[] }, Outcome];
  text: [object, string];
  file: [{ words: string[] }, Uint8Array<ArrayBuffer>];
}

export type ToWorker = { module: WebAssembly.Module } | { ask: keyof Requests; files?: HeldFile[] };
export type FromWorker = { progress: number } | { value: unknown } | { refusal: Answer } | { crash: string };
