import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import type { VolumePath } from "../../../../proto/snapshot.ts";
import { briefOf } from "../../../base/errors.ts";
import type { FileTail } from "../../../model/engine.ts";

const TAIL_BYTES = 4096;
/** Opens a name without opening what it names, so no FIFO blocks and no driver runs. Node's constants lack it. */
const O_PATH = 0o10000000;
const PLAIN_NAME = /^(?!\.\.?$)[^/\0]+$/;

/** What was found at the path. `error` is a fault of the node, not of the workload. */
export type FileState =
  ({ kind: "file" } & FileTail) | { kind: "missing" | "symlink" | "not-a-file" } | { kind: "error"; code: string };

/** A folder on the way to the file, before `next` is looked up in it. `handle` is a path that lasts for the call. */
export type OnFolder = (handle: string, next: string, depth: number) => void;

/** The names that lead from the kubelet's `pods` folder to the one that holds a pod's emptyDirs. */
export function emptyDirsOf(uid: string): string[] {
  return [uid, "volumes", "kubernetes.io~empty-dir"];
}

/** The same, to a file in an emptyDir. */
export function namesOf(uid: string, { volume, path }: VolumePath): string[] {
  return [...emptyDirsOf(uid), volume, ...path];
}

/**
 * Reads the end of a file that a workload controls. Each name is opened in the folder that is already held, and is
 * judged by its descriptor, so a link that is swapped in at any moment leads nowhere.
 */
export function readTail(podsDir: string, names: string[], onFolder?: OnFolder): FileState {
  if (!names.every((name) => PLAIN_NAME.test(name))) return { kind: "missing" };
  let fd: number | undefined;
  try {
    fd = openSync(podsDir, O_PATH);
    for (const [depth, name] of names.entries()) {
      const folder: number = fd;
      onFolder?.(handleOf(folder), name, depth);
      fd = openSync(`${handleOf(folder)}/${name}`, O_PATH | constants.O_NOFOLLOW);
      closeSync(folder);
      const stats = fstatSync(fd);
      if (stats.isSymbolicLink()) return { kind: "symlink" };
      if (depth === names.length - 1 && stats.isFile()) return tailOf(handleOf(fd), stats.size);
      if (!stats.isDirectory()) break;
    }
    return { kind: "not-a-file" };
  } catch (error) {
    const code = briefOf(error);
    return code === "ENOENT" || code === "ENAMETOOLONG" ? { kind: "missing" } : { kind: "error", code };
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function handleOf(fd: number): string {
  return `/proc/self/fd/${fd}`;
}

function tailOf(handle: string, size: number): FileState {
  // Without O_NONBLOCK, a lease that the workload holds on its file would stall the open.
  const fd = openSync(handle, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    // An even offset keeps the two bytes of a UTF-16 character together.
    const offset = Math.max(0, size + (size % 2) - TAIL_BYTES);
    const buffer = new Uint8Array(TAIL_BYTES);
    const length = readSync(fd, buffer, 0, TAIL_BYTES, offset);
    // A full buffer that stops short of the file's end may stop in the middle of a number.
    const hasGrown = length === TAIL_BYTES && fstatSync(fd).size > offset + length;
    const bytes = buffer.slice(0, hasGrown ? Math.max(buffer.lastIndexOf(0x0a), buffer.lastIndexOf(0x0d)) + 1 : length);
    if (offset === 0) return { kind: "file", bytes, cut: false };
    const head = new Uint8Array(2);
    readSync(fd, head, 0, head.length, 0);
    return { kind: "file", bytes, cut: true, head };
  } finally {
    closeSync(fd);
  }
}
