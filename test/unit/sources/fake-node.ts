import { afterEach } from "bun:test";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";

const PREFIX = "stepwarden-node-";

export const UID = "0b9d7c1e-52a4-4f63-8e17-3c5a9d2f6b40";
export const OTHER_UID = "7f3e1a90-6c2d-4b58-a1f4-90d8e7c6b5a3";

/** A runtime's id made of one hex digit, and the part of it that a snapshot keeps. */
export const longId = (digit: string) => digit.repeat(64);
export const shortId = (digit: string) => digit.repeat(16);

export const waiting = (name: string): ContainerSnapshot => ({ name, role: "main", state: "waiting" });
export const running = (digit: string): ContainerSnapshot => ({
  ...waiting(digit),
  state: "running",
  id: shortId(digit),
});
export const ended = (digit: string, exitCode = 0): ContainerSnapshot => ({
  ...running(digit),
  state: "terminated",
  exitCode,
});

export function podWith(containers: ContainerSnapshot[], rest: Partial<PodSnapshot> = {}): PodSnapshot {
  const flags = { hasAddress: true, hasRuntimeClass: false, keep: false, paused: false };
  const names = { uid: UID, name: "step", namespace: "default", step: "step" };
  return { ...names, ...flags, engine: "pod", phase: "Running", restartPolicy: "Never", containers, ...rest };
}

/** Call once a file. What is deferred runs after each test, the latest first. */
export function scratch() {
  const cleanups: (() => unknown)[] = [];
  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });
  const defer = (cleanup: () => unknown) => void cleanups.push(cleanup);
  const folder = () => {
    const dir = mkdtempSync(join(tmpdir(), PREFIX));
    defer(() => rmSync(dir, { recursive: true, force: true }));
    return dir;
  };
  return { defer, folder };
}

export function put(file: string, content: string | Uint8Array) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
}

/** A made-up cgroup tree. Its files hold what the kernel's do. */
export class FakeTree {
  constructor(
    readonly dir: string,
    readonly layout: "v1" | "v2",
  ) {
    if (layout === "v2") put(join(dir, "cgroup.controllers"), "cpu memory pids\n");
    else for (const controller of ["memory", "pids"]) mkdirSync(join(dir, controller));
  }

  set(path: string, { pids = 1, kills = 0 }: { pids?: number | string; kills?: number } = {}) {
    put(join(this.folder("pids", path), "pids.current"), `${pids}\n`);
    const [file, text] =
      this.layout === "v2"
        ? ["memory.events", `low 0\nhigh 0\nmax 31\noom 7\noom_kill ${kills}\noom_group_kill 9\n`]
        : ["memory.oom_control", `oom_kill_disable 0\nunder_oom 0\noom_kill ${kills}\n`];
    put(join(this.folder("memory", path), file), text);
    if (this.layout === "v2") put(join(this.dir, path, "cgroup.events"), `populated ${pids ? 1 : 0}\nfrozen 0\n`);
  }

  remove(path: string) {
    for (const controller of ["memory", "pids"])
      rmSync(this.folder(controller, path), { recursive: true, force: true });
  }

  folder(controller: string, path: string) {
    return join(this.dir, this.layout === "v1" ? controller : "", path);
  }
}

/** This process's descriptors in scratch folders, and its inotify watches. */
export function held() {
  const open = readdirSync("/proc/self/fd").flatMap((fd) => {
    try {
      return { path: readlinkSync(`/proc/self/fd/${fd}`), info: readFileSync(`/proc/self/fdinfo/${fd}`, "utf8") };
    } catch {
      return [];
    }
  });
  return {
    descriptors: open.filter(({ path }) => path.includes(PREFIX)).length,
    watches: open.flatMap(({ info }) => info.match(/^inotify /gm) ?? []).length,
  };
}
