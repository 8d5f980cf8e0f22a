import { readdirSync } from "node:fs";
import { readText } from "../cgroups/counter.ts";
import { containersAround } from "../cgroups/names.ts";

export interface PodProcess {
  pid: number;
  uid: string;
  containerId: string;
}

/** A cgroup's own list leaves out what the reader's PID namespace cannot see, so each process is asked for its cgroup. */
export function listPodProcesses(procDir: string): PodProcess[] {
  return readdirSync(procDir).flatMap((name) => {
    const cgroups = /^\d+$/.test(name) ? readText(`${procDir}/${name}/cgroup`) : undefined;
    // On cgroup v1, the line of the unified hierarchy names no pod.
    const path = cgroups && (/^\d+:memory:(.*)$/m.exec(cgroups) ?? /^0::(.*)$/m.exec(cgroups))?.[1];
    // Only the outermost is the kubelet's. A workload may name the cgroups inside its own after another pod.
    const [owner] = containersAround(path ?? "");
    return owner ? { pid: Number(name), ...owner } : [];
  });
}
