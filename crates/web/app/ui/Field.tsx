// One flag's control. An empty one leaves the flag out.
import type { JSX } from "preact";

import type { Flag } from "../engine/protocol.ts";
import type { Control } from "./controls.ts";

interface Props {
  flag: Flag;
  control: Control;
  value: string | undefined;
  /** What the last result worked out. */
  derived: string | undefined;
  names: Map<string, string> | undefined;
  onChange: (value: string | null) => void;
}

export function Field(props: Props): JSX.Element {
  const { flag, control, value, derived, names, onChange } = props;
  if (control.several && names) return <Several {...props} names={names} />;
  const id = `flag-${flag.name}`;
  const absent = derived ?? control.absent ?? "";
  const typed = (event: { currentTarget: { value: string } }): void => onChange(event.currentTarget.value || null);
  const choices = flag.kind === "boolean" ? ["true", "false"] : names ? [...names.keys()] : flag.choices;
  let input: JSX.Element;
  if (flag.kind === "switch") {
    input = <input id={id} type="checkbox" checked={value !== undefined} onChange={(event) => onChange(event.currentTarget.checked ? "" : null)} />;
  } else if (flag.kind === "repeated") {
    input = <textarea id={id} rows={2} spellcheck={false} placeholder="one on each line" defaultValue={value} key={value} onChange={(event) => onChange(event.currentTarget.value.trim().replace(/\n+/g, "\n") || null)} />;
  } else if (choices.length > 0) {
    const chosen = value === "" ? "true" : value;
    input = (
      <select id={id} value={chosen ?? ""} class={value === undefined ? "absent" : ""} onChange={typed}>
        <option value="">{absent || "not set"}</option>
        {[...new Set([...choices, ...(chosen ? [chosen] : [])])].map((name) => (
          <option key={name} value={name} title={names?.get(name)}>
            {name}
          </option>
        ))}
      </select>
    );
  } else {
    input = <input id={id} value={value ?? ""} placeholder={absent} autocomplete="off" autocapitalize="off" spellcheck={false} onInput={typed} />;
  }
  return (
    <div class={`field ${value === undefined ? "" : value.includes(",") ? "set list" : "set"}`} title={`--${flag.name}: ${flag.help}`}>
      <label for={id}>{control.label}</label>
      {control.stops && <Slider label={control.label} stops={control.stops} value={parseFloat(value ?? absent)} onChange={onChange} />}
      {input}
      <button class="clear" aria-label={`Leave out --${flag.name}`} tabIndex={-1} disabled={value === undefined} onClick={() => onChange(null)}>
        ×
      </button>
    </div>
  );
}

function Slider({ label, stops, value, onChange }: { label: string; stops: number[]; value: number; onChange: Props["onChange"] }): JSX.Element {
  const index = Math.max(0, stops.findLastIndex((stop) => stop <= value));
  return (
    <input
      type="range"
      aria-label={`${label} slider`}
      aria-valuetext={String(stops[index])}
      max={stops.length - 1}
      value={index}
      style={{ "--filled": `${(100 * index) / (stops.length - 1)}%` }}
      onInput={(event) => onChange(String(stops[event.currentTarget.valueAsNumber]))}
    />
  );
}

function Several({ control, value, names, onChange }: Props & { names: Map<string, string> }): JSX.Element {
  const chosen = value?.split(",") ?? [];
  const toggle = (name: string): void => onChange((chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name]).join() || null);
  return (
    <div class="chips" role="group" aria-label={control.label}>
      <button aria-pressed={chosen.length === 0} onClick={() => onChange(null)}>
        all
      </button>
      {[...new Set([...names.keys(), ...chosen])].map((name) => (
        <button key={name} title={names.get(name)} aria-pressed={chosen.includes(name)} onClick={() => toggle(name)}>
          {name}
        </button>
      ))}
    </div>
  );
}
