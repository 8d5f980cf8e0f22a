import { describeUsage } from "../../../model/describe-usage.ts";
import type { Source } from "../source.ts";
import { countersOf } from "./counters.ts";
import { UsageReader } from "./usage-reader.ts";

const SAMPLE = { origin: "the pod's cgroup", retention: () => "sample" as const };

export const usage: Source<"usageSoFar" | "pace" | "usage"> = {
  facts: {
    usageSoFar: SAMPLE,
    pace: SAMPLE,
    usage: { origin: SAMPLE.origin, describe: (value) => `its usage: ${describeUsage(value)}` },
  },
  mounts: ["cgroups"],
  start(context) {
    const { config, cgroups } = context;
    if (!config.usage.enabled || !cgroups.layout) return [];
    return [new UsageReader(context, countersOf(cgroups))];
  },
};
