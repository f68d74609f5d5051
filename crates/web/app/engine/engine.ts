// A worker that answers requests in order, and can be stopped in the middle of one.
import type { Answer } from "../../../render/viewer/answer.js";
import type { FromWorker, Requests } from "./protocol.ts";

/** The command could not use its input. */
export class Refusal extends Error {
  constructor(readonly answer: Answer) {
    super(answer.findings.map((finding) => [finding.message, ...finding.notes].join("; ")).join(" "));
  }

  /** A refusal in the page's own words. */
  static of(message: string, ...notes: string[]): Refusal {
    const finding = { severity: "error", rule: "", message, notes, places: [], fixes: [] };
    return new Refusal({ verdict: null, findings: [finding], figures: [], tables: [], details: [] });
  }
}

export class Stopped extends Error {}

interface Waiting {
  resolve(value: unknown): void;
  reject(error: Error): void;
}

export class Engine {
  onprogress: (share: number) => void = () => {};
  #waiting: Waiting[] = [];
  #worker: Worker;

  constructor(
    readonly module: WebAssembly.Module,
    readonly scriptUrl: string,
  ) {
    this.#worker = this.#start();
  }

  ask<Name extends keyof Requests>(ask: Name, fields: Requests[Name][0]): Promise<Requests[Name][1]> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ resolve, reject });
      this.#worker.postMessage({ ask, ...fields });
    });
  }

  /** A busy worker hears no message, and a page on disk can share no memory with it. So it is replaced. */
  stop(reason: Error = new Stopped("stopped")): void {
    this.#worker.onmessage = null;
    this.#worker.terminate();
    this.#worker = this.#start();
    for (const waiting of this.#waiting.splice(0)) waiting.reject(reason);
  }

  #start(): Worker {
    const worker = new Worker(this.scriptUrl);
    worker.postMessage({ module: this.module });
    worker.onmessage = ({ data }: MessageEvent<FromWorker>): void => {
      if ("progress" in data) this.onprogress(data.progress);
      else if ("value" in data) this.#waiting.shift()?.resolve(data.value);
      else if ("refusal" in data) this.#waiting.shift()?.reject(new Refusal(data.refusal));
      else if (this.#waiting.length > 0) {
        const advice = "a browser gives it less memory and stack than the command has, so run the command line below";
        this.stop(Refusal.of(`pipeplan could not finish here: ${data.crash}`, advice));
      }
    };
    return worker;
  }
}
