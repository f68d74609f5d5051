// The files that `-o` writes, each with the command line that writes the same bytes.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Engine } from "../engine/engine.ts";
import type { Result } from "../engine/runner.ts";
import { type Flags, lineOf, wordsOf } from "../state/job.ts";
import { Copy } from "./Copy.tsx";

type Offer = [name: string, about: string];

const TIMELINES: Offer[] = [
  ["timeline.svg", "The timeline as you see it"],
  ["timeline.pdf", "The same for a paper"],
  ["timeline.png", "The same as an image"],
  ["timeline.html", "The interactive page, with its findings"],
  ["timeline.trace.json", "For Perfetto"],
];
const CHART: Offer[] = [
  ["picture.svg", "The picture as you see it"],
  ["picture.pdf", "The same for a paper"],
  ["picture.png", "The same as an image"],
];
const TABLE: Offer[] = [
  ["table.csv", "The table, for a spreadsheet"],
  ["table.md", "The table in Markdown"],
];
const ONE_JOB: Offer[] = [
  ["schedule.csv", "The schedule, for PyTorch"],
  ["ranks.md", "The ranks' table in Markdown"],
  ["graph.dot", "The dependency graph, for Graphviz"],
];
const SCENARIO: Offer = ["scenario.toml", "A scenario with the measured times"];
const DOCUMENT: Offer = ["result.json", "Every figure and finding"];

export function save(name: string, bytes: Uint8Array<ArrayBuffer>): void {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name.split("/").at(-1) }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function Downloads({ engine, result, picture }: { engine: Engine; result: Result; picture: Flags }): JSX.Element {
  const [trouble, setTrouble] = useState("");
  const [making, setMaking] = useState("");
  const { job, timelines, svg } = result;
  const pictures = timelines || result.tooLarge ? TIMELINES : svg ? CHART : [];
  const tabular = job.verb === "compare" || job.verb === "plan" || pictures === CHART;
  const others = tabular ? TABLE : pictures === TIMELINES ? ONE_JOB : [];
  const offers = [...pictures, ...others, ...(timelines?.panels[0].measured ? [SCENARIO] : []), DOCUMENT];

  const download = async (name: string, words: string[]): Promise<void> => {
    setMaking(name);
    try {
      const bytes = await engine.ask("file", { words });
      setTrouble(bytes.length > 0 ? "" : `There is no ${name}: the job has no schedule that runs.`);
      if (bytes.length > 0) save(name, bytes);
    } catch (error) {
      setTrouble((error as Error).message);
    }
    setMaking("");
  };
  return (
    <>
      <ul class="menu">
        {offers.map((offer) => {
          const [name, about] = offer;
          const words = wordsOf(job, { ...(pictures.includes(offer) && picture), output: name });
          return (
            <li key={name}>
              <button aria-busy={making === name} onClick={() => void download(name, words)}>
                <b>{name}</b> <span>{making === name ? "Making it…" : about}</span>
              </button>
              <Copy text={lineOf(words)} label={`Copy the command that writes ${name}`}>
                Command
              </Copy>
            </li>
          );
        })}
      </ul>
      <p class="trouble" role="alert">
        {trouble}
      </p>
    </>
  );
}
