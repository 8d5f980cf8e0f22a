import { plural } from "../../../base/text.ts";
import type { Source } from "../source.ts";
import { checkCgroups } from "./check.ts";
import { memoryLimitProbe } from "./memory-limit.ts";
import { OomReader } from "./oom-reader.ts";
import { processesProbe } from "./processes.ts";

export const cgroups: Source<"processes" | "oomKills" | "hitMemoryLimit"> = {
  facts: {
    processes: {
      origin: "the pod's cgroup",
      describe: (processes) => (processes === "none" ? "its cgroup holds no process" : ""),
      assumed: ["unknown", "its cgroup could not be read"],
    },
    hitMemoryLimit: {
      origin: "the pod's cgroup",
      describe: (hasHit) => (hasHit ? "its cgroup has run into its memory limit" : ""),
    },
    oomKills: {
      origin: "the pod's cgroup",
      describe(byContainer): string {
        const kills = Object.values(byContainer).reduce((sum, { count }) => sum + count, 0);
        return kills > 0 ? `the kernel has counted ${plural(kills, "OOM kill")} in it` : "";
      },
      retention: (byContainer) => (Object.keys(byContainer).length > 0 ? "trouble" : "evidence"),
    },
  },
  mounts: ["cgroups"],
  checks: ({ cgroupDir, uids }) => [checkCgroups(cgroupDir, uids)],
  start: (context) => [processesProbe(context.cgroups), memoryLimitProbe(context.cgroups), new OomReader(context)],
};
