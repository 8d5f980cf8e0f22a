import { isEnded } from "../node/pod.ts";
import type { Suspicion } from "../node/pod-state.ts";
import { killsIn, shortage, wasOomKilled } from "./oom.ts";
import type { Rule, Subject } from "./rule.ts";

export const containerOomKilled: Rule = {
  reason: "ContainerOOMKilled",
  check(subject: Subject): Suspicion[] {
    return subject.pod.containers.flatMap((container) => {
      const run = isEnded(container) ? container : container.previous;
      if (container.role === "init" || !run || !wasOomKilled(subject, run)) return [];
      const { what, advice } = shortage(container, killsIn(subject, run.id));
      const doubt = run.exitCode === 0 ? ", so its output may be incomplete" : "";
      return {
        container: container.name,
        message: `container "${container.name}" ${what} and exited ${run.exitCode}${doubt}. ${advice}`,
      };
    });
  },
};
