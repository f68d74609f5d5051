// The page's state, and everything that changes it.
import type { Actions, Place, RowAction } from "../../../render/viewer/answer.js";
import { type Catalog, flagsOfVerb } from "../engine/catalog.ts";
import type { Engine } from "../engine/engine.ts";
import type { Changes, HeldFile } from "../engine/protocol.ts";
import type { Result, Runner, Status } from "../engine/runner.ts";
import { EXAMPLES } from "./examples.ts";
import { withFiles } from "./files.ts";
import { type Flags, type Job, withChanges, withFlags, withPlan, withVerb } from "./job.ts";
import { splitPicture, withoutViewerFlags } from "./picture.ts";

export interface State {
  job: Job;
  /** The flags that change only the picture. */
  picture: Flags;
  status: Status;
  /** What the input side shows. On a phone it can be closed. */
  pane: "settings" | "files" | null;
  /** Where the editor should put its cursor. */
  place: Place | null;
  dialog: "examples" | "share" | "download" | { title: string; text: string } | null;
  notice: { text: string; undo?: () => void } | null;
}

export class Store {
  state: State = { job: EXAMPLES[0].job, picture: {}, status: { result: null }, pane: null, place: null, dialog: null, notice: null };
  readonly listeners = new Set<(state: State) => void>();

  /** `desk` answers quick questions while the runner's engine is busy. */
  constructor(
    readonly catalog: Catalog,
    readonly runner: Runner,
    readonly desk: Engine,
  ) {
    runner.onstatus = (status) => this.set({ status });
  }

  set(changes: Partial<State>): void {
    this.state = { ...this.state, ...changes };
    if (changes.job) this.runner.want(changes.job);
    for (const listener of this.listeners) listener(this.state);
  }

  /** The result of the job as it now is. */
  get current(): Result | null {
    const { job, status } = this.state;
    return status.result?.job === job ? status.result : null;
  }

  /** With `what`, the change is announced, and can be undone until the next one. */
  change(job: Job, what?: string, picture = this.state.picture): void {
    const before = this.state;
    const undo = (): void => this.set({ job: before.job, picture: before.picture, pane: before.pane, notice: null });
    this.set({ job, picture, place: null, notice: what ? { text: what, undo } : null });
  }

  /** Puts another job on the page. Its flags may be any, and include the picture's. */
  open(job: Job, what?: string): void {
    const known = flagsOfVerb(this.catalog, job.verb);
    const split = splitPicture(job, known);
    this.change(split.job, what, split.picture);
    if (this.state.pane) this.set({ pane: job.files.length > 0 ? "files" : "settings" });
  }

  setVerb(verb: string): void {
    const job = withVerb(this.state.job, verb, this.state.status.result?.layout);
    this.change(job, undefined, Object.fromEntries(Object.entries(this.state.picture).filter(([name]) => name !== "window")));
  }

  setFlag(name: string, value: string | null): void {
    const { job, picture } = this.state;
    const next = splitPicture(withFlags({ ...job, flags: { ...job.flags, ...picture } }, { [name]: value }), flagsOfVerb(this.catalog, job.verb));
    this.change(next.job, undefined, next.picture);
  }

  setViewerFlags(flags: Flags): void {
    this.set({ picture: { ...withoutViewerFlags(this.state.picture), ...flags } });
  }

  async add(coming: Promise<HeldFile[]>): Promise<void> {
    try {
      const files = await coming;
      if (files.length === 0) return;
      const [before, job] = [this.state.job, withFiles(this.state.job, files)];
      const cleared = Object.keys(before.flags).some((name) => !(name in job.flags));
      const added = `Added ${files.length === 1 ? files[0].name : `${files.length} files`}`;
      this.change(job, cleared ? `${added}, and cleared the settings, which would override the files.` : `${added}.`, cleared ? {} : undefined);
      this.set({ pane: "files" });
    } catch (error) {
      this.complain(error);
    }
  }

  /** Takes a typed command line. One that is about no job, such as `models` or `--help`, is printed. */
  async enter(line: string): Promise<void> {
    const command = await this.desk.ask("split", { line });
    if ("printed" in command) this.set({ dialog: { title: line, text: command.printed } });
    else this.open({ ...this.state.job, ...command, aside: {} });
  }

  /** What a click on a result does. */
  actionsOf(result: Result): Actions {
    const apply = (changes: Changes | null | undefined, change: typeof withChanges, what: string): (() => void) | undefined =>
      changes ? () => void (this.current === result && this.change(change(result.job, changes), `Applied ${what}.`)) : undefined;
    const explain = async (rule: string): Promise<void> => this.set({ dialog: { title: rule, text: await this.desk.ask("print", { words: ["explain", rule] }) } });
    const plan = (row: number): RowAction | undefined => {
      const run = apply(result.plans.at(row), withPlan, `layout ${row + 1}`);
      return run && { label: "Apply", run };
    };
    return {
      place: (place) => this.set({ pane: "files", place: { ...place } }),
      rule: (rule) => void explain(rule).catch((error) => this.complain(error)),
      fix: (finding, fix) => apply(result.fixes.at(finding)?.at(fix), withChanges, result.answer.findings[finding].fixes[fix]),
      row: result.plans.some(Boolean) ? plan : undefined,
    };
  }

  complain(error: unknown): void {
    this.set({ notice: { text: error instanceof Error ? error.message : String(error) } });
  }
}
