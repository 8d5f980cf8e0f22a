import { MINUTE, SECOND } from "../base/clock.ts";
import { withRole } from "../model/pod.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { deadPodEvidence, type SignsOfLife } from "./shared/dead-pod.ts";
import { oomKilledRun } from "./shared/oom.ts";

export const sandboxLost: Rule<"oomKills" | SignsOfLife> = {
  reason: "SandboxLost",
  severity: 170,
  effect: "blocks-start",
  class: "infrastructure",
  defaultAction: "end",
  afterMs: { report: 3 * SECOND, end: MINUTE },
  needs: { oomKills: "watched", processes: "watched", events: "watched" },
  check(input): Diagnosis {
    if (withRole(input.pod, "init").some((container) => oomKilledRun(input, container))) return undefined;
    const death = deadPodEvidence(input);
    if (typeof death !== "object") return death;
    const last = input.pod.containers.findLast((container) => container.id);
    return {
      ...death,
      nodeCause: "sandbox-lost",
      summary: `the pod's sandbox died after container "${last?.name}" was created; the kubelet will never start this pod.`,
      fix: "Run the step again. If this recurs, look for reboots or runtime restarts on the node.",
    };
  },
};
