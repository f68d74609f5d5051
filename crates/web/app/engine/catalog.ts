// What the command offers: its verbs and flags, and the names of what is built in.
import type { Engine } from "./engine.ts";
import type { Flag, Requests } from "./protocol.ts";

export interface Catalog {
  verbs: Requests["verbs"][1];
  /** The built-in values of some flags, each with a few words. */
  names: Record<string, Map<string, string> | undefined>;
}

interface Named {
  name: string;
  about?: string;
  summary?: string;
  frameworks?: { framework: string }[];
}

export async function readCatalog(engine: Engine): Promise<Catalog> {
  const list = async (verb: string): Promise<Named[]> =>
    (JSON.parse(await engine.ask("print", { words: [verb, "--format", "json"] })) as Record<string, Named[]>)[verb];
  const [verbs, schedules, models, gpus] = await Promise.all([engine.ask("verbs", {}), list("schedules"), list("models"), list("gpus")]);
  const named = (all: Named[]): Map<string, string> => new Map(all.map(({ name, about, summary }) => [name, about ?? summary ?? ""]));
  const frameworks = schedules.flatMap((schedule) => schedule.frameworks ?? []).map(({ framework }) => framework);
  const framework = new Map(frameworks.sort().map((name) => [name, ""]));
  return { verbs, names: { schedule: named(schedules), model: named(models), gpu: named(gpus), framework } };
}

export function flagsOfVerb(catalog: Catalog, verb: string): Flag[] {
  return catalog.verbs.find(({ name }) => name === verb)?.flags ?? [];
}
