import { existsSync, watch } from "node:fs";
import type { Facts } from "../../../../proto/observation.ts";
import { type Cancel, type Clock, systemClock } from "../../../base/clock.ts";
import { orUndefined } from "../../../base/errors.ts";
import { readNumber, readOomKills } from "./counter.ts";
import { Hierarchy, listContainers } from "./hierarchy.ts";
import { containerIdOf, podOf } from "./names.ts";

export interface KillCounters {
  /** On v2 only, where it includes the containers that are gone. */
  pod?: number;
  /** By id, for every container whose cgroup is still there, the sandbox among them. */
  containers: Map<string, number>;
  /** On v2 only: the containers that had a kill, and whose processes have all gone or are being killed. */
  dying?: string[];
}

/** What the node's cgroup tree says about a pod. */
export class Cgroups {
  readonly dir: string;
  readonly layout: "v1" | "v2" | undefined;
  private readonly memory: Hierarchy | undefined;
  private readonly pids: Hierarchy | undefined;

  private onKills: ((uid: string, ids: string[]) => void) | undefined;

  constructor(cgroupDir: string, clock: Clock = systemClock) {
    this.dir = cgroupDir;
    if (existsSync(`${cgroupDir}/cgroup.controllers`)) {
      this.layout = "v2";
      this.memory = new Hierarchy(cgroupDir, clock);
      this.pids = this.memory;
    } else if (existsSync(`${cgroupDir}/memory`) || existsSync(`${cgroupDir}/pids`)) {
      this.layout = "v1";
      this.memory = new Hierarchy(`${cgroupDir}/memory`, clock);
      this.pids = new Hierarchy(`${cgroupDir}/pids`, clock);
    }
  }

  /** `none` can end a pod, so it is returned only if the whole tree was searched and every counter was read. */
  processes(uid: string): Facts["processes"] {
    const counts = this.pids?.foldersOf(uid).map(({ path }) => readNumber(`${path}/pids.current`)) ?? [];
    if (counts.some(Boolean)) return "some";
    return counts.length > 0 && !counts.includes(undefined) && this.pids?.complete ? "none" : "unknown";
  }

  /** Whether the pod's cgroup has run into its own memory limit. */
  hasHitMemoryLimit(uid: string): boolean {
    return (this.memory?.foldersOf(uid) ?? []).some(({ path }) =>
      this.layout === "v2"
        ? readNumber(`${path}/memory.events`, /^max (\d+)$/m)
        : readNumber(`${path}/memory.failcnt`) || readNumber(`${path}/memory.memsw.failcnt`),
    );
  }

  oomKills(uid: string): KillCounters {
    const file = this.layout === "v2" ? "memory.events" : "memory.oom_control";
    const counters: KillCounters = { containers: new Map() };
    const count = (id: string, path: string): void => {
      const kills = readOomKills(`${path}/${file}`);
      if (kills === undefined) return;
      counters.containers.set(id, kills);
      if (kills > 0 && this.layout === "v2" && isDying(path)) counters.dying = [...(counters.dying ?? []), id];
    };
    for (const { path, containerId } of this.memory?.foldersOf(uid) ?? []) {
      if (containerId) {
        count(containerId, path);
        continue;
      }
      // The pod's counter is read first, so that a kill between the reads never looks like that of a removed container.
      if (this.layout === "v2") counters.pod = readOomKills(`${path}/${file}`);
      for (const container of listContainers(path)) count(container.id, container.path);
    }
    return counters;
  }

  /** The file that counts all of a pod's OOM kills. Only v2 has one, and only if the containers lie inside the pod. */
  memoryEventsFile(uid: string): string | undefined {
    const folder = this.layout === "v2" ? this.podFolder(uid) : undefined;
    return folder && `${folder}/memory.events`;
  }

  /** Calls back when a container's cgroup comes or goes. Returns nothing if that cannot be watched. */
  watchContainers(uid: string, onChange: () => void): Cancel | undefined {
    const folder = this.podFolder(uid);
    if (!folder) return undefined;
    return watchFolder(folder, (name) => {
      if (!name || containerIdOf(name)) onChange();
    });
  }

  /** Calls back when a pod's cgroup is made, unless that cannot be watched. */
  watchNewPods(onNew: (uid: string) => void): Cancel {
    const watches = (this.memory?.podParents() ?? []).map((parent) =>
      watchFolder(parent, (name) => {
        const pod = podOf(name ?? "");
        if (pod && !pod.containerId && existsSync(`${parent}/${name}`)) onNew(pod.uid);
      }),
    );
    return () => {
      for (const cancel of watches) cancel?.();
    };
  }

  /** The pod's cgroup in the memory hierarchy, if its containers lie inside it. */
  podFolder(uid: string): string | undefined {
    const [folder, ...others] = this.memory?.foldersOf(uid) ?? [];
    return folder?.containerId || others.length > 0 ? undefined : folder?.path;
  }

  /** The listener hears which containers have had an OOM kill before the rules do. */
  subscribeToKills(listener: (uid: string, ids: string[]) => void): void {
    this.onKills = listener;
  }

  announceKills(uid: string, ids: string[]): void {
    this.onKills?.(uid, ids);
  }

  forget(uid: string): void {
    this.memory?.forget(uid);
    this.pids?.forget(uid);
  }
}

/** The listener gets the name of the entry that has changed, or none if that is unknown. */
function watchFolder(folder: string, onChange: (name?: string) => void): Cancel | undefined {
  const watcher = orUndefined(() => watch(folder, (_event, name) => onChange(name ?? undefined)));
  watcher?.on("error", () => onChange());
  return watcher && (() => watcher.close());
}

/**
 * On v2 the kubelet sets `memory.oom.group` unless it has `singleProcessOOMKill`. A kill in a cgroup that the workload
 * made inside its container need not spread, so only the local counter tells. crun on systemd uses a subfolder.
 */
function isDying(container: string): boolean {
  const isKilledWhole = [container, `${container}/container`].some(
    (path) => readNumber(`${path}/memory.oom.group`) === 1 && readOomKills(`${path}/memory.events.local`),
  );
  // Read last: systemd removes an empty cgroup at once, so the files above may have gone since the kill was counted.
  return isKilledWhole || readNumber(`${container}/cgroup.events`, /^populated (\d)$/m) !== 1;
}
