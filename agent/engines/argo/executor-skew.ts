import type { FirstUse } from "../../model/executors.ts";
import type { Diagnosis, Rule } from "../../model/rule.ts";

/** Only the first pod with each different executor is reported, or a large workflow would get hundreds of findings. */
export const executorSkew: Rule = {
  reason: "ExecutorSkew",
  severity: 30,
  effect: "advice",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: {},
  check({ pod }, node): Diagnosis {
    if (!pod.argo || !pod.owner) return undefined;
    const [first, ...later] = node.executors.usedBy(pod.owner.uid);
    const own = later.find((use) => use.uid === pod.uid);
    // After a restart the pod that differed may be gone, but what was found is still true.
    if (!first || !own) return "unknown";
    const name = (use: FirstUse): string => (first.image === own.image ? `${use.image} (${use.imageId})` : use.image);
    return {
      summary: `this pod runs the executor ${name(own)}, but pod "${first.pod}" of the same workflow runs ${name(first)}.`,
      fix: "Unless Argo was upgraded meanwhile, look for a second workflow controller, and give it an instanceID of its own or remove it.",
    };
  },
};
