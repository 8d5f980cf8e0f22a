import { MINUTE } from "../base/clock.ts";
import { formatSize } from "../base/units.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { limitToSet } from "../sizing/shortage.ts";
import { atLimit, limitToTry, sizeToSet } from "./shared/oom.ts";
import { pacesOf } from "./shared/pace.ts";

/** The kernel kills only when nothing is left to reclaim, so a step can crawl at its limit for good. */
export const memoryThrashing: Rule<"pace"> = {
  reason: "MemoryThrashing",
  severity: 55,
  effect: "advice",
  class: "resources",
  defaultAction: "report",
  afterMs: { report: MINUTE },
  needs: { pace: "watched" },
  endsWithContainer: true,
  mayPass: true,
  check(input): Diagnosis {
    const paces = pacesOf(input);
    if (paces === "unknown") return paces;
    return paces.flatMap(({ container, pace: { thrashing } }) => {
      const { name, memoryLimit = input.pod.memoryLimit } = container;
      if (!thrashing) return [];
      const { heldBytes, rereadBytesPerSecond } = thrashing;
      return {
        container: name,
        summary:
          `container "${name}" holds ${formatSize(heldBytes)} of its ${memoryLimit ?? "memory"} limit, which leaves no room for ` +
          `the files that it uses. It reads ${formatSize(rereadBytesPerSecond)} a second from disk again, and may never be killed.`,
        fix: `Raise its memory limit.${limitToTry(atLimit(memoryLimit))}`,
        limitBytes: limitToSet(atLimit(memoryLimit)),
        size: sizeToSet(input.pod, container, atLimit(memoryLimit)),
      };
    });
  },
};
