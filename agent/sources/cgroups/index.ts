import { plural } from "../../base/text.ts";
import type { Reader, Source, SourceContext } from "../source.ts";
import { checkCgroups } from "./check.ts";
import { OomWatcher } from "./oom-watcher.ts";
import { processesProbe } from "./processes.ts";

export const cgroups: Source<"processes" | "oomKills"> = {
  facts: {
    processes: {
      origin: "the pod's cgroup",
      describe: (processes) => (processes === "none" ? "its cgroup holds no process" : ""),
      retention: () => "evidence",
      assumed: ["unknown", "its cgroup could not be read"],
    },
    oomKills: {
      origin: "the pod's cgroup",
      describe(byContainer): string {
        const kills = Object.values(byContainer).reduce((sum, { count }) => sum + count, 0);
        return kills > 0 ? `the kernel has counted ${plural(kills, "OOM kill")} in it` : "";
      },
      retention: (byContainer) => (Object.keys(byContainer).length > 0 ? "trouble" : "evidence"),
      assumed: undefined,
    },
  },
  mounts: ["cgroups"],
  rights: () => [],
  checks: ({ cgroupDir, uids }) => [checkCgroups(cgroupDir, uids)],
  start: (context) => [processesProbe(context.cgroups), oomReader(context)],
};

function oomReader({ cgroups, sinks, config, observe, onDegraded }: SourceContext): Reader {
  const watcher = new OomWatcher({
    cgroups,
    clock: sinks.clock,
    kernelLog: config.kernelLog,
    onKills: (uid, value) => observe({ kind: "fact", uid, name: "oomKills", value }),
    onDegraded: (problem) => onDegraded("oom", problem),
  });
  return {
    review({ pod, facts, gone }): void {
      if (gone) {
        watcher.drop(pod.uid);
        cgroups.forget(pod.uid);
      } else {
        watcher.follow(pod, facts.oomKills?.value);
      }
    },
    stop: () => watcher.stop(),
  };
}
