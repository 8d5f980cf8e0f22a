import { readdirSync } from "node:fs";
import { readText } from "../cgroups/counter.ts";
import type { CgroupOwner } from "../cgroups/names.ts";
import { containersAround } from "../cgroups/names.ts";

/** Each costs a read that holds the event loop, and one pod can fork many thousands. */
export const MOST_PROCESSES = 5000;

export interface PodProcess extends Required<CgroupOwner> {
  pid: number;
}

/** A cgroup's own list leaves out what the reader's PID namespace cannot see, so each process is asked for its cgroup. */
export function listPodProcesses(procDir: string): PodProcess[] {
  const pids = readdirSync(procDir).filter((name) => /^\d+$/.test(name));
  // With some of a container's processes missing, the wrong one would be named.
  if (pids.length > MOST_PROCESSES) throw new Error(`it has more than ${MOST_PROCESSES} processes`);
  return pids.flatMap((name) => {
    const owner = findOwner(procDir, name);
    return owner ? { pid: Number(name), ...owner } : [];
  });
}

export function findOwner(procDir: string, pid: string): Omit<PodProcess, "pid"> | undefined {
  const cgroups = readText(`${procDir}/${pid}/cgroup`);
  // On cgroup v1, the line of the unified hierarchy names no pod.
  const path = cgroups && (/^\d+:memory:(.*)$/m.exec(cgroups) ?? /^0::(.*)$/m.exec(cgroups))?.[1];
  // Only the outermost is the kubelet's. A workload may name the cgroups inside its own after another pod.
  return containersAround(path ?? "")[0];
}
