// The page: the verbs above, the input on one side, the result on the other, and the command line below.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { EXAMPLES } from "../state/examples.ts";
import { lineOf, wordsOf } from "../state/job.ts";
import type { Store } from "../state/store.ts";
import { CommandBar } from "./CommandBar.tsx";
import { Dialog } from "./Dialog.tsx";
import { Downloads } from "./Downloads.tsx";
import { Files } from "./Files.tsx";
import { Output } from "./Output.tsx";
import { Settings } from "./Settings.tsx";
import { Share } from "./Share.tsx";

/** As in app.css. */
export const PHONE = "(max-width: 760px)";
const NOTICE_MS = 12_000;

type Props = { store: Store };

export function App({ store }: Props): JSX.Element {
  const [{ job, pane, picture, status }, setState] = useState(store.state);
  useLayoutEffect(() => void store.listeners.add(setState), []);
  const main = useRef<HTMLElement>(null);
  const { result } = status;
  useLayoutEffect(() => main.current?.scrollTo(0, 0), [result?.job.verb]);
  const actions = useMemo(() => (result ? store.actionsOf(result) : {}), [result]);
  const stale = status.progress !== undefined || status.cancelled;
  const blank = wordsOf(job).length === 1;
  const tab = (name: "settings" | "files", words: string, count: number): JSX.Element => (
    <button aria-pressed={pane === name} onClick={() => store.set({ pane: pane === name && matchMedia(PHONE).matches ? null : name })}>
      {words} {count > 0 && <span class="count">{count}</span>}
    </button>
  );
  return (
    <div class={`app pane-${pane}`}>
      <button class="skip" onClick={() => main.current?.focus()}>
        Skip to the result
      </button>
      <Header store={store} />
      <aside aria-label="Input">
        <div class="tabs">
          {tab("settings", "Settings", Object.keys(job.flags).length)}
          {tab("files", "Files", job.files.length)}
        </div>
        {pane === "settings" && (
          <Settings catalog={store.catalog} verb={job.verb} flags={{ ...job.flags, ...picture }} layout={result?.layout ?? {}} onChange={(flag, value) => store.setFlag(flag, value)} />
        )}
        {pane === "files" && (
          <Files
            job={job}
            findings={store.current?.answer.findings ?? null}
            fix={actions.fix}
            place={store.state.place}
            onChange={(job, what) => store.change(job, what)}
            onAdd={(files) => void store.add(files)}
          />
        )}
      </aside>
      <div class="result">
        <Progress store={store} />
        <main ref={main} tabIndex={-1} class={stale ? "stale" : ""} aria-busy={!store.current && !status.cancelled}>
          {blank && <p class="blank">Move a control, add a file or pick an example.</p>}
          {result && !blank && (
            <Output engine={store.runner.engine} result={result} current={!!store.current} actions={actions} picture={picture} onPicture={(flags) => store.setViewerFlags(flags)} />
          )}
        </main>
        <p class="spoken" role="status">
          {result?.answer.verdict?.headline ?? result?.answer.findings[0]?.message}
        </p>
        <Notice store={store} />
      </div>
      <CommandBar line={lineOf(wordsOf(job))} onEnter={(line) => store.enter(line)} />
      <Dialogs store={store} />
    </div>
  );
}

function Header({ store }: Props): JSX.Element {
  const label = (verb: string): string => verb[0].toUpperCase() + verb.slice(1).replace(/ize$/, "ise");
  return (
    <header>
      <h1>pipeplan</h1>
      <nav class="tabs" aria-label="Verbs">
        {store.catalog.verbs.map(({ name, about }) => (
          <button key={name} title={about} aria-pressed={name === store.state.job.verb} onClick={() => store.setVerb(name)}>
            {label(name)}
          </button>
        ))}
      </nav>
      <div class="actions">
        <button onClick={() => store.set({ dialog: "examples" })}>Examples</button>
        <button onClick={() => store.set({ dialog: "share" })}>Share</button>
        <button onClick={() => store.set({ dialog: "download" })}>Download</button>
      </div>
    </header>
  );
}

function Progress({ store }: Props): JSX.Element | null {
  const { job, status } = store.state;
  if (status.cancelled) {
    return (
      <div class="progress">
        Cancelled. <button onClick={() => store.change({ ...job })}>Run again</button>
      </div>
    );
  }
  if (status.progress === undefined) return null;
  return (
    <div class="progress">
      {status.progress === null ? <progress key="unknown" aria-label="Working" /> : <progress aria-label="Working" value={status.progress} />}
      <button onClick={() => store.runner.cancel()}>Cancel</button>
    </div>
  );
}

function Notice({ store }: Props): JSX.Element {
  const { notice } = store.state;
  useEffect(() => {
    const timer = setTimeout(() => store.set({ notice: null }), NOTICE_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <div class="notice" role="status">
      {notice && <span>{notice.text}</span>}
      {notice?.undo && <button onClick={notice.undo}>Undo</button>}
      {notice && (
        <button aria-label="Dismiss" onClick={() => store.set({ notice: null })}>
          ×
        </button>
      )}
    </div>
  );
}

function Dialogs({ store }: Props): JSX.Element | null {
  const { dialog, job, picture } = store.state;
  const { current } = store;
  const close = (): void => store.set({ dialog: null });
  const titled = (title: string, content: JSX.Element): JSX.Element => (
    <Dialog key={title} title={title} onClose={close}>
      {content}
    </Dialog>
  );
  if (dialog === null) return null;
  if (dialog === "share") return titled("Share", <Share job={job} picture={picture} />);
  if (dialog === "download") {
    const content = current && !current.refused && <Downloads engine={store.runner.engine} result={current} picture={picture} />;
    return titled("Download", content || <p class="aside">There is no result yet.</p>);
  }
  if (dialog !== "examples") return titled(dialog.title, <pre tabIndex={0}>{dialog.text}</pre>);
  const items = EXAMPLES.map(({ title, about, job }) => (
    <li key={title}>
      <button
        onClick={() => {
          close();
          store.open(job, "Opened an example.");
        }}
      >
        <b>{title}</b> <span>{about}</span>
      </button>
    </li>
  ));
  return titled("Examples", <ul class="menu">{items}</ul>);
}
