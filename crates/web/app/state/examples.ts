// The jobs that the page offers. Their files are those of the manual.
import deadlock from "../../../../scenarios/deadlock.csv";
import unevenLayers from "../../../../scenarios/megatron/uneven-layers.sh";
import slowLayout from "../../../../scenarios/plan/train.sh";
import rank0 from "../../../../scenarios/traces/rank0.json.gz";
import rank1 from "../../../../scenarios/traces/rank1.json.gz";
import { type Job, jobOf } from "./job.ts";

export interface Example {
  title: string;
  about: string;
  job: Job;
}

function example(title: string, about: string, verb: string, query: string, files: Record<string, Uint8Array<ArrayBuffer>> = {}): Example {
  const inputs = [...new Set(Object.keys(files).map((name) => name.split("/")[0]))];
  const held = Object.entries(files).map(([name, bytes]) => ({ name, bytes }));
  return { title, about, job: jobOf({ verb, inputs, flags: Object.fromEntries(new URLSearchParams(query)) }, held) };
}

/** The page opens on the first. */
export const EXAMPLES: Example[] = [
  example(
    "Llama 3 8B on 16 GPUs",
    "Step time and memory, from the model and the GPU",
    "simulate",
    "schedule=1f1b&dp=2&tp=2&pp=4&microbatches=8&micro-batch=1&model=llama3-8b&gpu=h100&seq=8192&memory",
  ),
  example("One slow stage", "Stage times of your own, and the critical path", "simulate", "schedule=1f1b&pp=4&microbatches=8&forward=1,1,1.5,1&critical-path"),
  example("A launch script that fails", "Findings in the text, with fixes to click", "check", "", { "train.sh": unevenLayers }),
  example("A schedule that hangs", "Who waits for whom", "simulate", "", { "deadlock.csv": deadlock }),
  example("A measured run", "Where the time goes, from torch.profiler traces", "simulate", "", { "traces/rank0.json.gz": rank0, "traces/rank1.json.gz": rank1 }),
  example("Every schedule", "Ranked, on one time axis", "compare", "pp=4&microbatches=8"),
  example("A sweep", "Five schedules as the micro-batch count grows", "compare", "schedule=gpipe,1f1b,interleaved,zb-h1,zbv-zero-bubble&pp=8&microbatches=8,16,32,64"),
  example("A schedule for uneven stages", "Searched for, within a memory limit", "optimize", "pp=4&microbatches=16&forward=10,10,10,15&max-activations=4"),
  example("A better layout for a script", "Time against memory; a click edits the script", "plan", "gpu=h100", { "train.sh": slowLayout }),
  example("Nothing", "An empty page, for your own files and settings", "check", ""),
];
