import { withRole } from "../core/pod.ts";
import type { Diagnosis, Rule, RuleInput } from "../core/rule.ts";
import { oomKilledRun } from "./init-container-oom-killed.ts";
import { deadPodEvidence } from "./shared/dead-pod.ts";

export const sandboxLost: Rule = {
  reason: "SandboxLost",
  check(input: RuleInput): Diagnosis {
    if (withRole(input.pod, "init").some((container) => oomKilledRun(input, container))) return undefined;
    const death = deadPodEvidence(input);
    if (typeof death !== "object") return death;
    const last = input.pod.containers.findLast((container) => container.id);
    return {
      ...death,
      nodeCause: "sandbox-lost",
      message:
        `the pod's sandbox died after container "${last?.name}" was created; the kubelet will never start this pod. ` +
        "Run the step again. If this recurs, look for reboots or runtime restarts on the node.",
    };
  },
};
