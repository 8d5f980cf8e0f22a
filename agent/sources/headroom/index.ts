import { formatSize } from "../../base/units.ts";
import { raisesMemory } from "../../core/rule.ts";
import type { Source } from "../source.ts";
import { V2_COUNTERS, v1Counters } from "../usage/counters.ts";
import { HeadroomReader } from "./headroom-reader.ts";

export const headroom: Source<"nearLimit" | "resizes"> = {
  facts: {
    nearLimit: {
      origin: "the pod's cgroup",
      describe: (value) =>
        Object.entries(value)
          .map(([name, near]) => `"${name}" holds ${formatSize(near.heldBytes)} of ${formatSize(near.limitBytes)}`)
          .join("; "),
      retention: () => "sample",
      assumed: undefined,
    },
    resizes: {
      origin: "the agent's own requests",
      describe: (value) =>
        Object.entries(value)
          .flatMap(([name, { answer, toBytes, refusal }]) =>
            answer
              ? `the limit of ${formatSize(toBytes)} for "${name}" was ${answer === "unsure" ? "not answered" : answer}${answer === "refused" ? ` (${refusal})` : ""}`
              : [],
          )
          .join("; "),
      retention: () => "trouble",
      assumed: undefined,
    },
  },
  mounts: ["cgroups"],
  rights: () => [],
  checks: () => [],
  start(context) {
    const { config, cgroups } = context;
    const isUrgent = raisesMemory(config);
    if (!cgroups.layout || !(isUrgent || config.usage.enabled)) return [];
    return [new HeadroomReader(context, cgroups.layout === "v2" ? V2_COUNTERS : v1Counters(cgroups.dir), isUrgent)];
  },
};
