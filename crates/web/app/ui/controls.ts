// Which flags get a control of their own under each verb. All others are under "More settings".

export interface Control {
  flag: string;
  label: string;
  /** The values of its slider. */
  stops?: number[];
  /** What holds when the flag is left out. */
  absent?: string;
  /** Whether several of the built-in names can be chosen. */
  several?: true;
}

const range = (from: number, to: number, step = 1): number[] =>
  Array.from({ length: Math.round((to - from) / step) + 1 }, (_, index) => Number((from + index * step).toFixed(2)));
const doubling = (from: number, to: number): number[] => range(0, Math.log2(to / from)).map((power) => from * 2 ** power);
const TIMES = [...range(0.25, 4, 0.25), ...range(5, 10), 15, 20, 30, 50, 100];

const CONTROLS = {
  schedule: { label: "Schedule" },
  chunks: { label: "Chunks", stops: range(1, 8) },
  recompute: { label: "Recompute" },
  framework: { label: "Framework", absent: "from the files" },
  dp: { label: "dp", stops: doubling(1, 512) },
  tp: { label: "tp", stops: doubling(1, 16) },
  pp: { label: "pp", stops: [...range(1, 16), 20, 24, 32, 48, 64] },
  microbatches: { label: "Micro-batches", stops: [...range(1, 16), ...range(20, 32, 4), 48, 64, 96, ...doubling(128, 1024)] },
  "micro-batch": { label: "Samples each", stops: doubling(1, 64) },
  gpus: { label: "GPUs", stops: doubling(1, 16384) },
  "global-batch": { label: "Global batch", stops: doubling(1, 16384) },
  model: { label: "Model" },
  gpu: { label: "GPU" },
  seq: { label: "Sequence", stops: doubling(512, 131072) },
  forward: { label: "Forward", stops: TIMES, absent: "auto" },
  backward: { label: "Backward", stops: TIMES, absent: "auto" },
  weight: { label: "Weight part", stops: [0, ...TIMES], absent: "auto" },
  comm: { label: "Send", stops: [...range(0, 1, 0.05), ...range(1.5, 5, 0.5), 10], absent: "auto" },
  "max-activations": { label: "Activations", stops: [...range(1, 8, 0.5), ...range(9, 32)] },
  placement: { label: "Placement" },
  effort: { label: "Effort", stops: [0, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20], absent: "1" },
  candidates: { label: "Layouts", stops: range(1, 20), absent: "5" },
} satisfies Record<string, Omit<Control, "flag">>;

export type Group = [title: string, controls: Control[]];

function group(title: string, ...flags: (keyof typeof CONTROLS)[]): Group {
  return [title, flags.map((flag) => ({ flag, ...CONTROLS[flag] }))];
}

const LAYOUT = group("Layout", "dp", "tp", "pp", "microbatches", "micro-batch", "gpus", "global-batch");
const MODEL = group("Model and GPU", "model", "gpu", "seq", "recompute", "framework");
const COSTS = group("Stage times, in ms", "forward", "backward", "weight", "comm");

const GROUPS: Record<string, Group[] | undefined> = {
  compare: [LAYOUT, MODEL, COSTS, ["Schedules", [{ flag: "schedule", label: "Schedules", several: true }]]],
  optimize: [group("Search", "max-activations", "placement", "chunks", "effort"), LAYOUT, COSTS, MODEL],
  plan: [group("Job", "gpus", "global-batch", "candidates"), MODEL, group("Keep fixed", "dp", "tp", "pp", "micro-batch", "schedule")],
};

export function groupsOf(verb: string): Group[] {
  return GROUPS[verb] ?? [group("Schedule", "schedule", "chunks"), LAYOUT, MODEL, COSTS];
}
