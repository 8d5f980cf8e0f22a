import { plural } from "../base/text.ts";
import { isLive, isRunning } from "../node/pod.ts";
import type { Suspicion } from "../node/pod-state.ts";
import { killsIn, shortage } from "./oom.ts";
import type { Rule, Subject } from "./rule.ts";

/** Once the container has ended, `ContainerOOMKilled` takes over. */
export const processOomKilled: Rule = {
  reason: "ProcessOOMKilled",
  check(subject: Subject): Suspicion[] {
    return subject.pod.containers.flatMap((container) => {
      const kills = killsIn(subject, container.id);
      if (container.role === "init" || !isRunning(container) || !kills) return [];
      const { what, advice } = shortage(container, kills);
      const lost = plural(kills.count, "process", "processes");
      return {
        container: container.name,
        message: `container "${container.name}" ${what} and lost ${lost} while it ran. ${advice}`,
        // A supervisor may have replaced the process; progress since then shows that it did.
        aliveAt: subject.facts.progress?.since,
        ...(isLive(subject.pod) && container.role === "main" && { standing: "running" }),
      };
    });
  },
};
