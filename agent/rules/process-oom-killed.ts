import { plural } from "../base/text.ts";
import { isLive, isRunning } from "../core/pod.ts";
import type { Symptom } from "../core/pod-state.ts";
import type { Rule, RuleInput } from "../core/rule.ts";
import { killsIn, shortage } from "./shared/oom.ts";

/** Once the container has ended, `ContainerOOMKilled` takes over. */
export const processOomKilled: Rule = {
  reason: "ProcessOOMKilled",
  check(input: RuleInput): Symptom[] {
    return input.pod.containers.flatMap((container) => {
      const kills = killsIn(input, container.id);
      if (container.role === "init" || !isRunning(container) || !kills) return [];
      const { what, advice } = shortage(container, kills);
      const lost = plural(kills.count, "process", "processes");
      return {
        container: container.name,
        message: `container "${container.name}" ${what} and lost ${lost} while it ran. ${advice}`,
        // A supervisor may have replaced the process; progress since then shows that it did.
        aliveAt: input.facts.progress?.since,
        ...(isLive(input.pod) && container.role === "main" && { prognosis: "running" }),
      };
    });
  },
};
