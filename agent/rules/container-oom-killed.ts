import { isEnded } from "../core/pod.ts";
import type { Symptom } from "../core/pod-state.ts";
import type { Rule, RuleInput } from "../core/rule.ts";
import { killsIn, shortage, wasOomKilled } from "./shared/oom.ts";

export const containerOomKilled: Rule = {
  reason: "ContainerOOMKilled",
  check(input: RuleInput): Symptom[] {
    return input.pod.containers.flatMap((container) => {
      const run = isEnded(container) ? container : container.previous;
      if (container.role === "init" || !run || !wasOomKilled(input, run)) return [];
      const { what, advice } = shortage(container, killsIn(input, run.id));
      const doubt = run.exitCode === 0 ? ", so its output may be incomplete" : "";
      return {
        container: container.name,
        message: `container "${container.name}" ${what} and exited ${run.exitCode}${doubt}. ${advice}`,
      };
    });
  },
};
