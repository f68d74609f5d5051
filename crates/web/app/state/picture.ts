// The flags that change only a picture, and the viewer's controls that stand for them.
import type { View } from "../../../render/viewer/view.js";
import { short } from "../../../render/viewer/words.js";
import type { Flag } from "../engine/protocol.ts";
import type { Flags, Job } from "./job.ts";

/** Takes the picture's flags out of a job. They need no new run, and the command refuses them without `-o`. */
export function splitPicture(job: Job, known: Flag[]): { job: Job; picture: Flags } {
  const isPicture = (name: string): boolean => known.some((flag) => flag.name === name && flag.heading === "Pictures");
  const entries = Object.entries(job.flags);
  const those = (picture: boolean): Flags => Object.fromEntries(entries.filter(([name]) => isPicture(name) === picture));
  return { job: { ...job, flags: those(false) }, picture: those(true) };
}

/** The flags that the viewer's own controls set. */
export const VIEWER_FLAGS = ["critical-path", "memory", "follow", "window"];

export function withoutViewerFlags(picture: Flags): Flags {
  return Object.fromEntries(Object.entries(picture).filter(([name]) => !VIEWER_FLAGS.includes(name)));
}

export function applyPicture(view: View, picture: Flags): void {
  view.critical = "critical-path" in picture;
  view.memory ||= "memory" in picture;
  view.follow = picture.follow ? Number(picture.follow) : null;
  if (view.panels.every((panel) => panel.journey.length === 0)) view.follow = null;
  const [from, to] = (picture.window ?? "").split("..");
  const [start, end] = [Number(from), Number(to || Infinity)];
  if (start < view.data.end && start < end) view.show(start, Math.min(end, view.data.end) - start);
}

/** The flags under which the command draws what the viewer shows. */
export function pictureOf(view: View): Flags {
  return {
    ...(view.critical && { "critical-path": "" }),
    ...(view.memory && { memory: "" }),
    ...(view.panels.some((panel) => panel.journey.length > 0) && { follow: String(view.follow) }),
    ...(view.zoomed && { window: `${short(view.start, 9)}..${short(view.end, 9)}` }),
  };
}
