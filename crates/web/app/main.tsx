// Starts the engines, restores the job, and connects the page to the address, the clipboard and dropped files.
import "../../render/viewer/theme.css";
import "../../render/viewer/viewer.css";
import "./ui/app.css";
import "./ui/input.css";

import { render } from "preact";

import { unbrotli } from "./engine/brotli.ts";
import { readCatalog } from "./engine/catalog.ts";
import { Engine } from "./engine/engine.ts";
import { Runner } from "./engine/runner.ts";
import { fromBase64 } from "./state/bytes.ts";
import { EXAMPLES } from "./state/examples.ts";
import { dropped, pasted } from "./state/files.ts";
import { fragmentOf, readFragment } from "./state/link.ts";
import { loadSession, saveSession } from "./state/session.ts";
import { Store } from "./state/store.ts";
import { App, PHONE } from "./ui/App.tsx";

/** Browsers limit how often a page may change its address. */
const ADDRESS_EVERY_MS = 400;

async function openLink(store: Store, what?: string): Promise<void> {
  try {
    const job = await readFragment(location.hash);
    if (!store.catalog.verbs.some(({ name }) => name === job.verb)) throw new Error("no such verb");
    store.open(job, what);
  } catch {
    store.complain("This link cannot be read. It may have been cut short on its way.");
  }
}

async function restore(store: Store): Promise<void> {
  const session = await loadSession().catch(() => null);
  if (session) store.set({ job: session.job, picture: session.picture });
  else store.open(EXAMPLES[0].job);
  if (location.hash.length > 1 && location.hash !== session?.fragment) await openLink(store, session ? "Opened the link." : undefined);
  if (!matchMedia(PHONE).matches) store.set({ pane: store.state.job.files.length > 0 ? "files" : "settings" });
}

function keep(store: Store): void {
  let [{ job, picture }, timer, warned] = [store.state, 0, false];
  const save = (): void =>
    void saveSession({ job, picture, fragment: location.hash }).catch(() => {
      if (!warned && job.files.length > 0) store.complain("This browser keeps nothing for the page, so a reload will lose the files.");
      warned ||= job.files.length > 0;
    });
  const changed = (): void => {
    save();
    timer ||= setTimeout(() => {
      timer = 0;
      history.replaceState(null, "", fragmentOf(job, picture));
      save();
    }, ADDRESS_EVERY_MS);
  };
  store.listeners.add((state) => {
    if (state.job === job && state.picture === picture) return;
    ({ job, picture } = state);
    changed();
  });
  changed();
  addEventListener("hashchange", () => void openLink(store, "Opened the link."));
}

function takeFiles(store: Store): void {
  const hasFiles = (event: DragEvent): boolean => event.dataTransfer?.types.includes("Files") ?? false;
  const mark = (on: boolean): boolean => document.body.classList.toggle("dropping", on);
  addEventListener("dragover", (event) => mark(hasFiles(event)) && event.preventDefault());
  addEventListener("dragleave", (event) => event.relatedTarget ?? mark(false));
  // Before the editor, which would take a dropped file for text to insert.
  const drop = (event: DragEvent): void => {
    mark(false);
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    event.stopPropagation();
    void store.add(dropped(event.dataTransfer));
  };
  addEventListener("drop", drop, { capture: true });
  addEventListener("paste", (event) => {
    const { clipboardData, target, defaultPrevented } = event;
    const typing = target instanceof Element && target.closest("textarea, [contenteditable], input:not([type=range], [type=checkbox], [type=file])");
    if (!clipboardData || typing || defaultPrevented) return;
    const text = clipboardData.getData("text");
    if (clipboardData.files.length > 0) void store.add(dropped(clipboardData));
    else if (/^\s*(\$ )?pipeplan /.test(text)) store.enter(text).catch((error) => store.complain(error));
    else if (text.trim()) void store.add(Promise.resolve([pasted(text, store.state.job)]));
  });
}

async function start(root: HTMLElement): Promise<void> {
  const packed = fromBase64(document.getElementById("engine")?.textContent ?? "");
  const module = await WebAssembly.compile(await unbrotli(packed));
  const script = URL.createObjectURL(new Blob([WORKER_SCRIPT], { type: "text/javascript" }));
  const [worker, desk] = [new Engine(module, script), new Engine(module, script)];
  const store = new Store(await readCatalog(desk), new Runner(worker), desk);
  await restore(store);
  keep(store);
  takeFiles(store);
  matchMedia(PHONE).addEventListener("change", ({ matches }) => matches || store.set({ pane: store.state.pane ?? "settings" }));
  root.replaceChildren();
  render(<App store={store} />, root);
}

const root = document.getElementById("root") ?? document.body;
start(root).catch((error: unknown) => {
  root.textContent = `pipeplan could not start in this browser: ${String(error)}`;
});
