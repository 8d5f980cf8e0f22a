import { readdirSync } from "node:fs";
import type { Clock } from "../../../base/clock.ts";
import { codeOf, orUndefined } from "../../../base/errors.ts";
import { containerIdOf, holdsPods, podOf } from "./names.ts";

const MAX_DEPTH = 12;
const MAX_FOLDERS = 5000;
const SEARCH_LASTS_MS = 200;

export interface PodFolder {
  path: string;
  /** Present if the folder is that of one container, and lies outside its pod's. */
  containerId?: string;
}

/** Finds pods in one cgroup tree, under any prefix. One search serves every pod that is asked for in a burst. */
export class Hierarchy {
  /** Whether the latest search saw the whole tree. */
  complete = false;
  private pods = new Map<string, PodFolder[]>();
  private parents: string[] = [];
  private searchedAt = -Infinity;

  constructor(
    private readonly root: string,
    private readonly clock: Clock,
  ) {}

  foldersOf(uid: string): PodFolder[] {
    if (this.clock.now() - this.searchedAt >= SEARCH_LASTS_MS) this.search();
    return this.pods.get(uid) ?? [];
  }

  /** The folders in which the kubelet makes pods' cgroups: one for each QoS class. */
  podParents(): string[] {
    this.search();
    return this.parents;
  }

  forget(uid: string): void {
    this.pods.delete(uid);
  }

  private search(): void {
    this.pods = new Map();
    this.parents = [];
    this.complete = true;
    const queue = [{ path: this.root, depth: 0 }];
    for (const { path: parent, depth } of queue) {
      const names = subfolders(parent);
      if (!names) this.complete = false;
      for (const name of names ?? []) {
        const path = `${parent}/${name}`;
        const pod = podOf(name);
        if (holdsPods(path)) this.parents.push(path);
        // A pod is never entered: a workload may name the cgroups inside its own after another pod.
        if (pod) this.pods.set(pod.uid, [...(this.pods.get(pod.uid) ?? []), { path, containerId: pod.containerId }]);
        else if (depth < MAX_DEPTH && queue.length < MAX_FOLDERS) queue.push({ path, depth: depth + 1 });
        else this.complete = false;
      }
    }
    this.searchedAt = this.clock.now();
  }
}

/** The containers' cgroups in a pod's, which also holds dozens of files. None if it cannot be read. */
export function listContainers(podPath: string): { id: string; path: string }[] {
  const containers = [];
  for (const name of orUndefined(() => readdirSync(podPath)) ?? []) {
    const id = containerIdOf(name);
    if (id) containers.push({ id, path: `${podPath}/${name}` });
  }
  return containers;
}

/** None for a folder that has been removed; `undefined` for one that cannot be read. */
function subfolders(path: string): string[] | undefined {
  try {
    return readdirSync(path, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
  } catch (error) {
    return codeOf(error) === "ENOENT" ? [] : undefined;
  }
}
