// A modal dialog, which Esc or a click outside it closes.
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

export function Dialog({ title, onClose, children }: { title: string; onClose: () => void; children: ComponentChildren }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    element?.showModal();
    return () => {
      element?.close();
      if (opener instanceof HTMLElement) opener.focus();
    };
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose} onMouseDown={(event) => event.target === dialog.current && onClose()}>
      <div>
        <h2>{title}</h2>
        {children}
        <button class="close" aria-label="Close" onClick={onClose}>
          ×
        </button>
      </div>
    </dialog>
  );
}
