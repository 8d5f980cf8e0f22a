import { describeUsage } from "../../../model/describe-usage.ts";
import type { FactDeclaration, Source } from "../source.ts";
import { countersOf } from "./counters.ts";
import { UsageReader } from "./usage-reader.ts";

const SAMPLE: FactDeclaration<unknown> & { assumed: undefined } = {
  origin: "the pod's cgroup",
  describe: () => "",
  retention: () => "sample",
  assumed: undefined,
};

export const usage: Source<"usageSoFar" | "pace" | "usage"> = {
  facts: {
    usageSoFar: SAMPLE,
    pace: SAMPLE,
    usage: { ...SAMPLE, describe: (value) => `its usage: ${describeUsage(value)}`, retention: () => "evidence" },
  },
  mounts: ["cgroups"],
  rights: () => [],
  checks: () => [],
  start(context) {
    const { config, cgroups } = context;
    if (!config.usage.enabled || !cgroups.layout) return [];
    return [new UsageReader(context, countersOf(cgroups))];
  },
};
