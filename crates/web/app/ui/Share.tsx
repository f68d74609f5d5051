// A link to the job. It holds files only when asked to, since scripts hold secrets.
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import { size } from "../state/bytes.ts";
import type { Flags, Job } from "../state/job.ts";
import { fragmentOf, fragmentWithFiles, MOST_LINKED_BYTES } from "../state/link.ts";
import { Copy } from "./Copy.tsx";

/** Chromium opens no longer address. */
const MOST_CHARACTERS = 2e6;

export function Share({ job, picture }: { job: Job; picture: Flags }): JSX.Element {
  const [withFiles, setWithFiles] = useState(false);
  const [full, setFull] = useState("");
  const bytes = job.files.reduce((sum, file) => sum + file.bytes.length, 0);
  const tooLarge = bytes > MOST_LINKED_BYTES || full.length > MOST_CHARACTERS;
  useEffect(() => {
    if (withFiles && !tooLarge) void fragmentWithFiles(job, picture).then(setFull);
  }, [withFiles]);
  const included = withFiles && !tooLarge;
  const fragment = included ? full : fragmentOf(job, picture);
  const link = fragment && location.href.split("#")[0] + fragment;
  return (
    <>
      <div class="row">
        <input aria-label="Link" readOnly value={link} onFocus={(event) => event.currentTarget.select()} />
        <Copy text={link} label="Copy the link">
          Copy
        </Copy>
      </div>
      {(job.files.length > 0 || job.args.length > 0 || "env" in job.flags) && (
        <label class="row">
          <input type="checkbox" checked={included} disabled={tooLarge} onChange={(event) => setWithFiles(event.currentTarget.checked)} />
          {tooLarge ? `The files (${size(bytes)}) are too large for a link` : "Include the files, and a script's variables and arguments"}
        </label>
      )}
      <p class={included ? "trouble" : "aside"}>
        {included
          ? "Whoever has this link can read the files whole, with any password or token in them."
          : "The link holds the settings alone. They stand after the #, which a browser sends to no server."}
      </p>
    </>
  );
}
