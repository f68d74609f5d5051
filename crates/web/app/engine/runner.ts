// Keeps a result up to date with a job that may change faster than it can be run.
import type { Answer } from "../../../render/viewer/answer.js";
import type { Data } from "../../../render/viewer/model.js";
import { type Job, wordsOf } from "../state/job.ts";
import { type Engine, Refusal } from "./engine.ts";
import type { Outcome } from "./protocol.ts";

/** A run that ends within this time is waited for, and shows no progress. */
const PATIENCE_MS = 250;
/** Unpacking more than this would hold up the page, so such timelines are shown as a still picture. */
const MOST_PAGE_BYTES = 16 << 20;

export interface Result extends Outcome {
  job: Job;
  refused?: true;
  timelines?: Data;
  /** A chart, or a timeline that is too large for the viewer. */
  svg?: string;
  tooLarge?: boolean;
  /** Why there is no picture. */
  undrawn?: Answer;
}

export interface Status {
  result: Result | null;
  /** The share that is done of a slow run; null while that is unknown. */
  progress?: number | null;
  cancelled?: true;
}

export class Runner {
  onstatus: (status: Status) => void = () => {};
  #result: Result | null = null;
  #wanted: Job | null = null;
  #running: Job | null = null;
  #slow = false;

  constructor(readonly engine: Engine) {
    engine.onprogress = (progress) => this.#slow && this.onstatus({ result: this.#result, progress });
  }

  want(job: Job): void {
    this.#wanted = job;
    if (!this.#running) void this.#run(job);
    else if (this.#slow) this.engine.stop();
  }

  cancel(): void {
    this.#wanted = null;
    this.engine.stop();
    this.onstatus({ result: this.#result, cancelled: true });
  }

  async #run(job: Job): Promise<void> {
    this.#running = job;
    const timer = setTimeout(() => {
      this.#slow = true;
      this.onstatus({ result: this.#result, progress: null });
      if (this.#wanted !== job) this.engine.stop();
    }, PATIENCE_MS);
    const result = await this.#resultOf(job).catch((error: unknown): Result | null =>
      error instanceof Refusal ? { job, answer: error.answer, layout: {}, fixes: [], plans: [], refused: true } : null,
    );
    clearTimeout(timer);
    [this.#running, this.#slow] = [null, false];
    if (result) this.onstatus({ result: (this.#result = result) });
    if (this.#wanted && this.#wanted !== job) void this.#run(this.#wanted);
  }

  async #resultOf(job: Job): Promise<Result> {
    const draw = (name: string): Promise<Uint8Array | Refusal> =>
      this.engine.ask("file", { words: wordsOf(job, { output: name }) }).catch((error: unknown) => {
        if (error instanceof Refusal) return error;
        throw error;
      });
    const [outcome, page] = await Promise.all([this.engine.ask("run", { words: wordsOf(job), files: job.files }), draw("timeline.html")]);
    if (!(page instanceof Refusal) && page.length <= MOST_PAGE_BYTES) {
      return { job, ...outcome, timelines: page.length > 0 ? dataOf(page) : undefined };
    }
    const picture = await draw("picture.svg");
    if (picture instanceof Refusal) return { job, ...outcome, undrawn: picture.answer };
    return { job, ...outcome, svg: new TextDecoder().decode(picture), tooLarge: !(page instanceof Refusal) };
  }
}

/** The data of a page that `-o x.html` wrote. It holds no `<`. */
function dataOf(page: Uint8Array): Data {
  const html = new TextDecoder().decode(page);
  const start = html.indexOf(">", html.indexOf('<script id="data"')) + 1;
  return JSON.parse(html.slice(start, html.indexOf("<", start))) as Data;
}
