// A button that copies text, and says that it has.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

/** `navigator.clipboard` is missing on a host without HTTPS, and this works everywhere. */
function copy(text: string): boolean {
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return copied;
}

export function Copy({ text, label, children }: { text: string; label: string; children: string }): JSX.Element {
  const [said, say] = useState("");
  useEffect(() => {
    const timer = setTimeout(() => say(""), 1500);
    return () => clearTimeout(timer);
  }, [said]);
  return (
    <button class="copy" aria-label={label} title={label} disabled={!text} onClick={() => say(copy(text) ? "Copied" : "Not copied")}>
      <span aria-live="polite">{said || children}</span>
    </button>
  );
}
