// The command line that gives the result on the page. It can be edited too.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { Copy } from "./Copy.tsx";

/** `onEnter` fails with the command's own message if the line cannot be used. */
export function CommandBar({ line, onEnter }: { line: string; onEnter: (line: string) => Promise<void> }): JSX.Element {
  /** What was typed over `line`. A change of the job discards it. */
  const [draft, setDraft] = useState<{ over: string; text: string; trouble?: string } | null>(null);
  const edit = draft?.over === line ? draft : null;
  const text = edit?.text ?? line;
  const press = (event: KeyboardEvent): void => {
    if (event.key === "Escape") setDraft(null);
    if (event.key !== "Enter" || event.shiftKey) return;
    event.preventDefault();
    onEnter(text).then(
      () => setDraft(null),
      (error: Error) => setDraft({ over: line, text, trouble: error.message }),
    );
  };
  return (
    <footer class="command">
      {edit?.trouble && <pre role="alert">{edit.trouble}</pre>}
      <span aria-hidden>$</span>
      <textarea
        aria-label="Command line"
        rows={1}
        value={text}
        spellcheck={false}
        autocapitalize="off"
        onInput={(event) => setDraft({ over: line, text: event.currentTarget.value })}
        onKeyDown={press}
      />
      {text !== line && <kbd>Enter</kbd>}
      <Copy text={line} label="Copy the command line">
        Copy
      </Copy>
    </footer>
  );
}
