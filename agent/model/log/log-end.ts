import { posix } from "node:path";
import type { Folders, LogEnd, Place } from "../../../proto/log-end.ts";
import type { EngineBehaviour } from "../engine.ts";
import { findMount, isWithin, SHM } from "../setup.ts";
import { excerptLog, type LogExcerpt } from "./excerpt.ts";

const SCRIPT = /\.(?:sh|bash|py|pl|rb)$/;

export function readLogEnd(lines: string[], folders: Folders | undefined, engine?: EngineBehaviour): LogEnd {
  const excerpt = excerptLog(lines.join("\n"), { noise: engine?.logNoise });
  return { ...toLogEnd(excerpt, folders), engineError: engine?.nameLogError?.(excerpt.tail) };
}

/** A cause rests on this alone, so it is the same whoever has read the log. */
export function toLogEnd({ tail, complaint }: LogExcerpt, folders: Folders | undefined): LogEnd {
  if (!complaint) return tail.length > 0 ? {} : { isEmpty: true };
  const { kind, isLast, path } = complaint;
  return { complaint: { kind, isLast, place: path ? locate(path, folders) : undefined } };
}

function locate(named: string, { workingDir, mounts }: Folders = { mounts: [] }): Place {
  const isScript = SCRIPT.test(named) || undefined;
  const start = named.startsWith("/") ? "root" : workingDir ? "workingDir" : "unknown";
  if (start === "unknown") return { start, isScript };
  const path = posix.resolve(workingDir ?? "/", named);
  const mount = findMount(mounts, path, (each) => each.path);
  const place: Place = { start, folder: nameFolder(path), isScript };
  if (!mount) return place;
  // The runtime makes the folders above a workingDir too.
  const isMade = (folder: string, dir: string): boolean =>
    folder !== mount.path && isWithin(folder, mount.path) && isWithin(dir, folder);
  const made = mount.workingDirs?.filter((dir) => isMade(path, dir.path) || isMade(posix.dirname(path), dir.path));
  return { ...place, mount: mounts.indexOf(mount), madeFor: made?.map(({ container }) => container) };
}

function nameFolder(path: string): Place["folder"] {
  if (isWithin(path, SHM)) return "shm";
  if (["/dev", "/proc", "/sys"].some((folder) => isWithin(path, folder))) return "kernel";
  if (isWithin(path, "/tmp")) return "tmp";
  return /^\/\.\w/.test(path) ? "home" : undefined;
}
