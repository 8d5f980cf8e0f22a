import { MINUTE } from "../base/clock.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { pacesOf } from "./shared/pace.ts";

export const STARVED_FIX = "Raise its CPU request: a busy node shares its CPU among pods by their requests.";

export const cpuStarved: Rule<"pace"> = {
  reason: "CpuStarved",
  severity: 43,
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
    const starved = paces.find(({ pace }) => pace.starved)?.pace.starved;
    if (!starved) return undefined;
    return {
      summary:
        "the step is slow because its node is busy. " +
        `It waits for CPU for ${Math.round(starved.share * 100)}% of the time, apart from any CPU limit of its own.`,
      fix: STARVED_FIX,
    };
  },
};
