// The controls. Every flag of the verb has one, made from the command's own list.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { type Catalog, flagsOfVerb } from "../engine/catalog.ts";
import type { Flags } from "../state/job.ts";
import { VIEWER_FLAGS } from "../state/picture.ts";
import { type Control, groupsOf } from "./controls.ts";
import { Field } from "./Field.tsx";

interface Props {
  catalog: Catalog;
  verb: string;
  flags: Flags;
  layout: Record<string, number | undefined>;
  onChange: (flag: string, value: string | null) => void;
}

export function Settings({ catalog, verb, flags, layout, onChange }: Props): JSX.Element {
  const [search, setSearch] = useState("");
  const [open, setOpen] = useState(false);
  const [known, groups] = [flagsOfVerb(catalog, verb), groupsOf(verb)];
  const field = (control: Control): JSX.Element | undefined => {
    const flag = known.find(({ name }) => name === control.flag);
    const shown = { control, value: flags[control.flag], derived: layout[control.flag]?.toString(), names: catalog.names[control.flag] };
    return flag && <Field key={flag.name} flag={flag} {...shown} onChange={(value) => onChange(flag.name, value)} />;
  };

  const placed = [...VIEWER_FLAGS, ...groups.flatMap(([, controls]) => controls.map(({ flag }) => flag))];
  const words = search.toLowerCase().split(/[\s_-]+/);
  const matches = known.filter(({ name, help }) => (open ? words.every((word) => `${name} ${help}`.toLowerCase().includes(word)) : name in flags));
  const more = Map.groupBy(matches.filter(({ name }) => !placed.includes(name)), (flag) => (open ? flag.heading : "Also set"));
  return (
    <div class="settings">
      {groups.map(([title, controls]) => (
        <fieldset key={title}>
          <legend>{title}</legend>
          {controls.map(field)}
        </fieldset>
      ))}
      <button class="more" aria-expanded={open} onClick={() => setOpen(!open)}>
        More settings
      </button>
      {open && <input type="search" aria-label="Find a setting" placeholder="Find a setting" value={search} onInput={(event) => setSearch(event.currentTarget.value)} />}
      {[...more].map(([heading, some]) => (
        <fieldset key={heading} class="plain">
          <legend>{heading}</legend>
          {some.map(({ name, help }) => (
            <div key={name}>
              {field({ flag: name, label: name })}
              {open && <p>{help}</p>}
            </div>
          ))}
        </fieldset>
      ))}
    </div>
  );
}
