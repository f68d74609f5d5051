// The job on the page: a command line and the files that it reads.
import type { Changes, Command, HeldFile } from "../engine/protocol.ts";

export type Flags = Command["flags"];

export interface Job extends Command {
  files: HeldFile[];
  /** The values of flags that each verb has to itself, while another verb is shown. */
  aside: Record<string, Flags>;
}

const LAYOUT = ["dp", "tp", "pp", "cp", "ep", "microbatches", "accum", "micro-batch", "layers-per-stage"];
const SCHEDULE = ["schedule", "chunks", "group-size"];
const COSTS = ["forward", "backward", "weight", "comm"];
const NARROWS_A_PLAN = [...LAYOUT, ...SCHEDULE, "recompute", "zero-stage", "candidates"];

/** What a verb searches over, or takes lists for. The values that these flags have under other verbs would tie its hands. */
const OWN_FLAGS: Record<string, string[] | undefined> = {
  compare: SCHEDULE,
  optimize: [...SCHEDULE, "placement", "max-activations", "effort", "time-limit"],
  plan: [...NARROWS_A_PLAN, ...COSTS, "gpus", "global-batch", "max-activations"],
};

export function jobOf(command: Partial<Command>, files: HeldFile[] = []): Job {
  return { verb: "simulate", inputs: [], flags: {}, args: [], ...command, files, aside: {} };
}

function pick(flags: Flags, keep: (name: string) => boolean): Flags {
  return Object.fromEntries(Object.entries(flags).filter(([name]) => keep(name)));
}

/** The same job under another verb. `layout` is the last result's. */
export function withVerb(job: Job, verb: string, layout: Record<string, number> = {}): Job {
  if (verb === job.verb) return job;
  const owns = (verb: string) => (name: string) => OWN_FLAGS[verb]?.includes(name) ?? false;
  const shared = { ...pick(job.flags, (name) => !owns(job.verb)(name)), ...job.aside.shared };
  const aside: Job["aside"] = { ...job.aside, [job.verb]: pick(job.flags, owns(job.verb)), shared: pick(shared, owns(verb)) };
  const flags = { ...pick(shared, (name) => !owns(verb)(name)), ...aside[verb] };
  if (verb === "plan") {
    // A plan starts from the size of the job that was on the page.
    for (const name of ["gpus", "global-batch"]) {
      const size = shared[name] ?? (job.inputs.length === 0 ? layout[name] : undefined) ?? flags[name];
      if (size !== undefined) flags[name] = String(size);
    }
  }
  return { ...job, verb, flags, aside };
}

export function withFlags(job: Job, changes: Changes["flags"]): Job {
  const entries = Object.entries({ ...job.flags, ...changes });
  return { ...job, flags: Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null)) };
}

export function withChanges(job: Job, { files, flags, args = job.args }: Changes): Job {
  const edited = (file: HeldFile): HeldFile =>
    Object.hasOwn(files, file.name) ? { ...file, bytes: new TextEncoder().encode(files[file.name]) } : file;
  return withFlags({ ...job, args, files: job.files.map(edited) }, flags);
}

/** The job that a plan describes, to be simulated. Nothing of an older layout stays. */
export function withPlan(job: Job, plan: Changes): Job {
  return withChanges({ ...job, verb: "simulate", flags: pick(job.flags, (name) => !NARROWS_A_PLAN.includes(name)), aside: {} }, plan);
}

/** The words after `pipeplan`. The `picture` flags join them, and stand in for the job's own. */
export function wordsOf({ verb, inputs, flags, args }: Command, picture: Flags = {}): string[] {
  const spell = (name: string, value: string): string[] => {
    if (value === "") return [`--${name}`];
    if (name === "output") return ["-o", value];
    return /^(-|true$|false$)/.test(value) ? [`--${name}=${value}`] : [`--${name}`, value];
  };
  const spelled = Object.entries({ ...flags, ...picture }).flatMap(([name, values]) => values.split("\n").flatMap((value) => spell(name, value)));
  const paths = inputs.map((input) => (input.startsWith("-") ? `./${input}` : input));
  return [verb, ...paths, ...spelled, ...(args.length > 0 ? ["--", ...args] : [])];
}

/** The command line for a POSIX shell. */
export function lineOf(words: string[]): string {
  const quote = (word: string): string => (/^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);
  return ["pipeplan", ...words].map(quote).join(" ");
}
