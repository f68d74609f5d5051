// A file's text, with the findings marked in it.
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { StreamLanguage, type StreamParser, syntaxHighlighting } from "@codemirror/language";
import { json } from "@codemirror/legacy-modes/mode/javascript";
import { python } from "@codemirror/legacy-modes/mode/python";
import { shell } from "@codemirror/legacy-modes/mode/shell";
import { toml } from "@codemirror/legacy-modes/mode/toml";
import { yaml } from "@codemirror/legacy-modes/mode/yaml";
import { type Diagnostic, lintGutter, setDiagnostics } from "@codemirror/lint";
import { type Text, Transaction } from "@codemirror/state";
import { EditorView, highlightActiveLine, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import type { Actions, Finding, Place } from "../../../render/viewer/answer.js";

const LANGUAGES: [RegExp, StreamParser<unknown>][] = [
  [/\.(sh|bash|slurm|sbatch)$/, shell],
  [/\.jsonc?$/, json],
  [/\.ya?ml$/, yaml],
  [/\.toml$/, toml],
  [/\.py$/, python],
];

interface Props {
  name: string;
  text: string;
  /** Null while the findings are those of an older text. The marks then move with the edits. */
  findings: Finding[] | null;
  fix: Actions["fix"];
  /** Where to put the cursor. */
  place: Place | null;
  onChange: (text: string) => void;
}

function rangeOf(text: Text, { line, column, source }: Place): { from: number; to: number } {
  const { from, text: characters } = text.line(Math.min(Math.max(line, 1), text.lines));
  const start = from + [...characters].slice(0, column - 1).join("").length;
  return { from: start, to: Math.min(text.length, start + source.replaceAll("\r", "").length) };
}

function marksOf(text: Text, { name, findings, fix }: Props): Diagnostic[] {
  return (findings ?? []).flatMap((finding, index) => {
    const actions = finding.fixes.flatMap((words, number) => {
      const apply = fix?.(index, number);
      return apply ? { name: `Fix: ${words}`, apply } : [];
    });
    const severity = finding.severity === "error" || finding.severity === "warning" ? finding.severity : "info";
    return finding.places.flatMap((place, order): Diagnostic | [] => {
      if (place.file !== name) return [];
      // The first place is the one to blame; the others only take part.
      const words = order === 0 ? { message: finding.message, actions } : { message: place.text || finding.message };
      return { ...rangeOf(text, place), severity: order === 0 ? severity : "hint", ...words };
    });
  });
}

/** The one replacement that turns `before` into `after`, so that the cursor and the scroll stay where they are. */
function difference(before: string, after: string): { from: number; to: number; insert: string } {
  const shortest = Math.min(before.length, after.length);
  let [from, tail] = [0, 0];
  while (from < shortest && before[from] === after[from]) from++;
  while (tail < shortest - from && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { from, to: before.length - tail, insert: after.slice(from, after.length - tail) };
}

/** One editor serves one name: give it the name as its key. */
export function Editor(props: Props): JSX.Element {
  const [parent, editor, latest] = [useRef<HTMLDivElement>(null), useRef<EditorView>(null), useRef(props)];
  latest.current = props;
  // The file keeps its byte order mark and its line ends, which the editor does not show.
  const shown = props.text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const asSaved = (text: string): string =>
    (latest.current.text.startsWith("\uFEFF") ? "\uFEFF" : "") + (latest.current.text.includes("\r\n") ? text.replaceAll("\n", "\r\n") : text);

  useLayoutEffect(() => {
    const language = LANGUAGES.find(([pattern]) => pattern.test(props.name))?.[1];
    const extensions = [
      [lintGutter(), lineNumbers(), history(), highlightActiveLine(), highlightSpecialChars(), EditorView.lineWrapping],
      [language ? StreamLanguage.define(language) : [], syntaxHighlighting(classHighlighter)],
      keymap.of([...defaultKeymap, ...historyKeymap]),
      EditorView.contentAttributes.of({ "aria-label": `The text of ${props.name}` }),
      EditorView.updateListener.of(({ docChanged, state, transactions }) => {
        if (docChanged && !transactions.some((one) => one.annotation(Transaction.remote))) latest.current.onChange(asSaved(state.doc.toString()));
      }),
    ];
    const view = (editor.current = new EditorView({ doc: shown, extensions, parent: parent.current ?? undefined }));
    return () => view.destroy();
  }, []);

  useLayoutEffect(() => {
    const before = editor.current?.state.doc.toString() ?? shown;
    if (before === shown) return;
    const changes = difference(before, shown);
    editor.current?.dispatch({ changes, selection: { anchor: changes.from }, scrollIntoView: true, annotations: Transaction.remote.of(true) });
  }, [shown]);

  useLayoutEffect(() => {
    const view = editor.current;
    if (view && props.findings) view.dispatch(setDiagnostics(view.state, marksOf(view.state.doc, props)));
  }, [props.findings]);

  useLayoutEffect(() => {
    const view = editor.current;
    if (!view || props.place?.file !== props.name) return;
    const { from, to } = rangeOf(view.state.doc, props.place);
    view.dispatch({ selection: { anchor: from, head: to }, effects: EditorView.scrollIntoView(from, { y: "center" }) });
    view.focus();
  }, [props.place]);

  return <div class="editor" ref={parent} />;
}
