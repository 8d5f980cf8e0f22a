import { MINUTE } from "../base/clock.ts";
import { plural } from "../base/text.ts";
import { isLive, isRunning } from "../model/pod.ts";
import type { Rule } from "../model/rule.ts";
import type { Symptom } from "../model/symptom.ts";
import { endableUnlessProgressing, lastProgressAt, type ProgressFacts } from "./shared/last-progress.ts";
import { killsIn, OOM_NEEDS, type OomFacts, shortage } from "./shared/oom.ts";

/** Once the container has ended, `ContainerOOMKilled` takes over. */
export const processOomKilled: Rule<OomFacts | ProgressFacts> = {
  reason: "ProcessOOMKilled",
  severity: 60,
  effect: "damages",
  class: "resources",
  defaultAction: "report",
  afterMs: { report: 0, end: 5 * MINUTE },
  needs: { ...OOM_NEEDS, progress: "watched", progressLineAgeMs: "watched" },
  endsWithContainer: true,
  check(input, _node, config): Symptom[] {
    return input.pod.containers.flatMap((container) => {
      const kills = killsIn(input, container.id);
      if (container.role === "init" || !isRunning(container) || !kills) return [];
      const { what, measured, ...remedy } = shortage(input, container, container.id);
      const lost = plural(kills.count, "process", "processes");
      return {
        container: container.name,
        subject: container.memoryLimit,
        summary: `container "${container.name}" ${what} and lost ${lost} while it ran.${measured}`,
        ...remedy,
        // A supervisor may have replaced the process; progress since then shows that it did.
        aliveAt: lastProgressAt(input),
        ...(isLive(input.pod) && container.role === "main" && endableUnlessProgressing(input.pod, config)),
      };
    });
  },
};
