// The job's files: where to put them, and the one that is open.
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import type { Actions, Finding, Place } from "../../../render/viewer/answer.js";
import type { HeldFile } from "../engine/protocol.ts";
import { size } from "../state/bytes.ts";
import { pasted, read, textOf, withFileRenamed } from "../state/files.ts";
import { type Job, withChanges } from "../state/job.ts";
import { save } from "./Downloads.tsx";
import { Editor } from "./Editor.tsx";

interface Props {
  job: Job;
  findings: Finding[] | null;
  fix: Actions["fix"];
  place: Place | null;
  /** With `what`, the change is announced and can be undone. */
  onChange: (job: Job, what?: string) => void;
  onAdd: (files: Promise<HeldFile[]>) => void;
}

export function Files({ job, findings, fix, place, onChange, onAdd }: Props): JSX.Element {
  const { files, inputs } = job;
  /** Null is the tab that adds files. */
  const [chosen, choose] = useState<string | null | undefined>(undefined);
  const count = useRef(files.length);
  useLayoutEffect(() => choose(place?.file), [place]);
  useLayoutEffect(() => {
    if (files.length > count.current) choose(files[count.current].name);
    count.current = files.length;
  }, [files]);
  const file = chosen === null ? undefined : (files.find(({ name }) => name === chosen) ?? files.at(0));
  const text = useMemo(() => file && textOf(file), [file]);

  const rename = (from: string, input: HTMLInputElement): void => {
    const to = input.value.trim();
    if (to === "" || files.some(({ name }) => name === to)) return void (input.value = from);
    onChange(withFileRenamed(job, from, to));
    choose(to);
  };
  const folder = inputs.find((input) => file?.name.startsWith(`${input}/`));
  const give = (name: string, given: boolean): void =>
    onChange({ ...job, inputs: [...inputs.filter((input) => input !== name && input !== folder), ...(given ? [name] : [])] });
  const hasError = (name: string): boolean => !!findings?.some(({ severity, places }) => severity === "error" && places[0]?.file === name);

  return (
    <div class="files">
      {files.length > 0 && (
        <div class="chips names" role="group" aria-label="Open a file">
          {files.map(({ name }) => (
            <button key={name} class={hasError(name) ? "faulty" : ""} aria-pressed={name === file?.name} onClick={() => choose(name)}>
              {name}
            </button>
          ))}
          <button aria-pressed={!file} onClick={() => choose(null)}>
            + Add
          </button>
        </div>
      )}
      {!file ? (
        <Intake onAdd={onAdd} onPaste={(text) => onAdd(Promise.resolve([pasted(text, job)]))} />
      ) : (
        <>
          {typeof text === "string" ? (
            <Editor key={file.name} name={file.name} {...{ text, findings, fix, place }} onChange={(text) => onChange(withChanges(job, { files: { [file.name]: text }, flags: {} }))} />
          ) : (
            <p class="editor unshown">pipeplan reads all {size(file.bytes.length)} of this file. The editor shows only UTF-8 text of up to 4 MiB.</p>
          )}
          <div class="file-tools">
            <input aria-label="File name" key={file.name} defaultValue={file.name} spellcheck={false} onChange={(event) => rename(file.name, event.currentTarget)} />
            <label title="Otherwise it is read only where a script or a flag names it">
              <input type="checkbox" checked={inputs.includes(file.name)} onChange={(event) => give(file.name, event.currentTarget.checked)} />
              {folder ? "Give it alone" : "On the command line"}
            </label>
            <button onClick={() => save(file.name, file.bytes)}>Save</button>
            <button onClick={() => onChange(withFileRenamed(job, file.name, null), `Removed ${file.name}.`)}>Remove</button>
          </div>
        </>
      )}
    </div>
  );
}

function Intake({ onAdd, onPaste }: { onAdd: Props["onAdd"]; onPaste: (text: string) => void }): JSX.Element {
  const picker = (words: string, folder: boolean): JSX.Element => (
    <label class="button">
      {words}
      <input
        type="file"
        multiple
        ref={(input) => void input?.toggleAttribute("webkitdirectory", folder)}
        onChange={({ currentTarget }) => onAdd(read([...(currentTarget.files ?? [])].map((file) => [file.webkitRelativePath || file.name, file])))}
      />
    </label>
  );
  const paste = (event: ClipboardEvent): void => {
    const text = event.clipboardData?.getData("text");
    if (!text) return;
    event.preventDefault();
    onPaste(text);
  };
  return (
    <div class="intake">
      <p>
        Drop or paste a launch script, a configuration, a model's <code>config.json</code>, a schedule, a log or traces.
      </p>
      <textarea aria-label="Paste a file's text" placeholder="Paste here" spellcheck={false} onPaste={paste} onChange={({ currentTarget }) => onPaste(currentTarget.value)} />
      <div>
        {picker("Choose files", false)} {picker("Choose a folder", true)}
      </div>
      <p class="aside">Scripts are read and never run. Nothing leaves this page.</p>
    </div>
  );
}
