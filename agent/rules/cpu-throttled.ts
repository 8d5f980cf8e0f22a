import { MINUTE } from "../base/clock.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { pacesOf } from "./shared/pace.ts";

export const cpuThrottled: Rule<"pace"> = {
  reason: "CpuThrottled",
  severity: 44,
  effect: "advice",
  class: "resources",
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE },
  needs: { pace: "watched" },
  endsWithContainer: true,
  mayPass: true,
  check(input): Diagnosis {
    const paces = pacesOf(input);
    if (paces === "unknown") return paces;
    // Thrashing spends CPU time too, and more CPU would not mend it.
    return paces.flatMap(({ container: { name, cpuLimit }, pace: { throttled, thrashing } }) => {
      if (!throttled || thrashing) return [];
      const limit = cpuLimit ? `its CPU limit of ${cpuLimit}` : "the pod's CPU limit";
      return {
        container: name,
        summary: `container "${name}" is held back by ${limit} for ${Math.round(throttled.share * 100)}% of the time.`,
        fix: "It works, but slowly. If it should be faster, raise its CPU request and limit; if it has more threads than its limit has cores, use fewer.",
      };
    });
  },
};
