// Keeps the page's state over a reload. It lives and dies with the tab, except for files too large for that.
import { createStore, del, delMany, get, keys, set } from "idb-keyval";

import type { HeldFile } from "../engine/protocol.ts";
import type { Flags, Job } from "./job.ts";
import { type PackedFiles, packFiles, unpackFiles } from "./link.ts";

const [STATE, FILES] = ["pipeplan", "pipeplan files"];
const MOST_SESSION_BYTES = 1 << 20;
const DAY_MS = 86_400_000;

export interface Session {
  job: Job;
  /** The flags that change only the picture. */
  picture: Flags;
  /** The address's fragment when this was saved. Another one means that a link was opened. */
  fragment: string;
}

const database = createStore("pipeplan", "files");
let saved: HeldFile[] | undefined;

/** The files themselves, or the key of their record in the database, which starts with its time. */
function storedFiles(): PackedFiles | string {
  return JSON.parse(sessionStorage.getItem(FILES) ?? "[]") as PackedFiles | string;
}

/** Throws if the browser keeps nothing for this page. */
export async function saveSession(session: Session): Promise<void> {
  const { files } = session.job;
  sessionStorage.setItem(STATE, JSON.stringify({ ...session, job: { ...session.job, files: [] } }));
  if (files === saved) return;
  saved = files;
  const [old, key] = [storedFiles(), `${Date.now()} ${Math.random()}`];
  const small = files.reduce((sum, file) => sum + file.bytes.length, 0) <= MOST_SESSION_BYTES;
  if (!small) await set(key, files, database);
  const current = files === saved;
  const previous = small ? old : storedFiles();
  if (current) sessionStorage.setItem(FILES, JSON.stringify(small ? packFiles(files) : key));
  const unused = current ? previous : key;
  if (typeof unused === "string") await del(unused, database);
}

export async function loadSession(): Promise<Session | null> {
  const [session, stored] = [JSON.parse(sessionStorage.getItem(STATE) ?? "null") as Session | null, storedFiles()];
  // Tabs that were closed leave their large files behind.
  const expired = (key: string): boolean => key !== stored && parseInt(key) < Date.now() - DAY_MS;
  keys<string>(database)
    .then((all) => delMany(all.filter(expired), database))
    .catch(() => {});
  if (!session) return null;
  saved = typeof stored === "string" ? ((await get<HeldFile[]>(stored, database)) ?? []) : unpackFiles(stored);
  return { ...session, job: { ...session.job, files: saved } };
}
