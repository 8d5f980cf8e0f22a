import { existsSync, watch } from "node:fs";
import type { Facts } from "../../../proto/observation.ts";
import { type Cancel, type Clock, systemClock } from "../../base/clock.ts";
import { readNumber, readOomKills } from "./counter.ts";
import { Hierarchy, subfolders } from "./hierarchy.ts";
import { containerIdOf } from "./names.ts";

export interface KillCounters {
  /** On v2 only, where it includes the containers that are gone. */
  pod?: number;
  /** By id, for every container whose cgroup is still there, the sandbox among them. */
  containers: Map<string, number>;
}

/** What the node's cgroup tree says about a pod. */
export class Cgroups {
  readonly layout: "v1" | "v2" | undefined;
  private readonly memory: Hierarchy | undefined;
  private readonly pids: Hierarchy | undefined;

  constructor(cgroupDir: string, clock: Clock = systemClock) {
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
    const count = (id: string | undefined, path: string): void => {
      const kills = id && readOomKills(`${path}/${file}`);
      if (id && typeof kills === "number") counters.containers.set(id, kills);
    };
    for (const { path, containerId } of this.memory?.foldersOf(uid) ?? []) {
      if (containerId) {
        count(containerId, path);
        continue;
      }
      // The pod's counter is read first, so that a kill between the reads never looks like that of a removed container.
      if (this.layout === "v2") counters.pod = readOomKills(`${path}/${file}`);
      for (const name of subfolders(path) ?? []) count(containerIdOf(name), `${path}/${name}`);
    }
    return counters;
  }

  /** Calls back when a container's cgroup comes or goes. Returns nothing if that cannot be watched. */
  watchContainers(uid: string, onChange: () => void): Cancel | undefined {
    const [folder, ...others] = this.memory?.foldersOf(uid) ?? [];
    if (!folder || folder.containerId || others.length > 0) return undefined;
    try {
      const watcher = watch(folder.path, (_event, name) => {
        if (!name || containerIdOf(name)) onChange();
      });
      watcher.on("error", onChange);
      return () => watcher.close();
    } catch {
      return undefined;
    }
  }

  forget(uid: string): void {
    this.memory?.forget(uid);
    this.pids?.forget(uid);
  }
}
