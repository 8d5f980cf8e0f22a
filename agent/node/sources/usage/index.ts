import { describeUsage } from "../../../model/describe-usage.ts";
import { DiskReader } from "../disk/disk-reader.ts";
import type { Source } from "../source.ts";
import { countersOf } from "./counters.ts";
import { UsageReader } from "./usage-reader.ts";

const SAMPLE = { origin: "the pod's cgroup", retention: () => "sample" as const };

export const usage: Source<"usageSoFar" | "pace" | "usage" | "disk"> = {
  facts: {
    usageSoFar: SAMPLE,
    pace: SAMPLE,
    disk: { ...SAMPLE, origin: "the pod's emptyDirs and logs" },
    usage: { origin: SAMPLE.origin, describe: (value) => `its usage: ${describeUsage(value)}` },
  },
  mounts: ["cgroups", "pods", "logs"],
  start(context) {
    const { config, cgroups } = context;
    if (!config.usage.enabled || !cgroups.layout) return [];
    const counters = countersOf(cgroups);
    const disk = new DiskReader(context, counters);
    return [disk, new UsageReader(context, counters, disk)];
  },
};
