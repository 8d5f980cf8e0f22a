import { isEnded } from "../model/pod.ts";
import type { Rule } from "../model/rule.ts";
import type { Symptom } from "../model/symptom.ts";
import { OOM_NEEDS, type OomFacts, shortage, wasOomKilled } from "./shared/oom.ts";

export const containerOomKilled: Rule<OomFacts> = {
  reason: "ContainerOOMKilled",
  severity: 140,
  effect: "damages",
  class: "resources",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: OOM_NEEDS,
  check(input): Symptom[] {
    return input.pod.containers.flatMap((container) => {
      const run = isEnded(container) ? container : container.previous;
      if (container.role === "init" || !run || !wasOomKilled(input, run)) return [];
      const { what, measured, ...remedy } = shortage(input, container, run.id);
      const doubt = run.exitCode === 0 ? ", so its output may be incomplete" : "";
      return {
        container: container.name,
        subject: `${container.memoryLimit} ${run.exitCode}`,
        summary: `container "${container.name}" ${what} and exited ${run.exitCode}${doubt}.${measured}`,
        ...remedy,
      };
    });
  },
};
