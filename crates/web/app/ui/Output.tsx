// A result: the answer and the timelines as the page of `-o x.html` shows them, or a chart.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { type Actions, showDetails, showLead } from "../../../render/viewer/answer.js";
import type { Data } from "../../../render/viewer/model.js";
import { View } from "../../../render/viewer/view.js";
import { Viewer } from "../../../render/viewer/viewer.js";
import type { Engine } from "../engine/engine.ts";
import type { Result } from "../engine/runner.ts";
import type { Flags } from "../state/job.ts";
import { applyPicture, pictureOf } from "../state/picture.ts";

interface Props {
  engine: Engine;
  result: Result;
  /** Whether the result is that of the job on the page, and so the one that the engine holds. */
  current: boolean;
  actions: Actions;
  picture: Flags;
  onPicture: (flags: Flags) => void;
}

export function Output({ engine, result, current, actions, picture, onPicture }: Props): JSX.Element {
  const { answer, timelines, svg, undrawn } = result;
  const lead = useMemo(() => [showLead(answer, actions), ...(undrawn ? [showLead(undrawn)] : [])], [result]);
  const details = useMemo(() => [showDetails(answer)], [result]);
  const source = useMemo(() => svg && `data:image/svg+xml,${encodeURIComponent(svg)}`, [svg]);
  return (
    <>
      <Elements elements={lead} />
      {timelines && <Timelines data={timelines} picture={picture} onPicture={onPicture} />}
      {source && <img class="chart" src={source} alt="The result as a picture" />}
      {result.tooLarge && <p class="aside">There are too many actions to explore on this page. Download timeline.html, or choose fewer.</p>}
      <Elements elements={details} />
      {!result.refused && <Printed engine={engine} result={current ? result : null} />}
    </>
  );
}

function Elements({ elements }: { elements: HTMLElement[] }): JSX.Element {
  const parent = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    // A fix's button goes with its finding, and the keyboard should not lose its place.
    const focused = parent.current?.contains(document.activeElement);
    parent.current?.replaceChildren(...elements);
    if (focused) parent.current?.focus({ preventScroll: true });
  }, [elements]);
  return <div ref={parent} class="elements" tabIndex={-1} />;
}

function Timelines({ data, picture, onPicture }: { data: Data } & Pick<Props, "picture" | "onPicture">): JSX.Element {
  const [parent, viewer] = [useRef<HTMLDivElement>(null), useRef<Viewer>(null)];
  useLayoutEffect(() => {
    const view = new View(data);
    applyPicture(view, picture);
    viewer.current ??= new Viewer(view);
    viewer.current.onchange = (view) => onPicture(pictureOf(view));
    if (!viewer.current.element.isConnected) parent.current?.append(viewer.current.element);
    viewer.current.show(view);
    onPicture(pictureOf(view));
  }, [data]);
  useEffect(() => () => viewer.current?.close(), []);
  return <div ref={parent} />;
}

function Printed({ engine, result }: { engine: Engine; result: Result | null }): JSX.Element {
  const [open, setOpen] = useState(false);
  const [printed, setPrinted] = useState<{ of: Result; text: string }>();
  useEffect(() => {
    if (open && result) engine.ask("text", {}).then((text) => setPrinted({ of: result, text }), () => {});
  }, [open, result]);
  return (
    <details class="printed" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>What the command prints</summary>
      <pre tabIndex={0} aria-busy={printed?.of !== result}>
        {printed?.text}
      </pre>
    </details>
  );
}
