import { SECOND } from "../../../base/clock.ts";
import { awaitsSandbox } from "../../../model/pod.ts";
import type { Probe } from "../probe.ts";
import type { Cgroups } from "./cgroups.ts";

/** A runtime that is starved of memory dies with all kinds of errors, many of which name no cause. */
export function memoryLimitProbe(cgroups: Pick<Cgroups, "hasHitMemoryLimit">): Probe<"hitMemoryLimit"> {
  return {
    name: "hitMemoryLimit",
    schedule: {
      topic: ({ pod, facts }) =>
        awaitsSandbox(pod) && facts.events?.value.sandbox?.cause === "unknown" ? "unknown" : undefined,
      gapMs: (_state, reads) => (reads === 0 ? 0 : 15 * SECOND),
    },
    read: ({ pod }) => cgroups.hasHitMemoryLimit(pod.uid),
  };
}
