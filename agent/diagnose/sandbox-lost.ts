import { withRole } from "../node/pod.ts";
import { deathOf } from "./dead.ts";
import { oomKilledRun } from "./init-container-oom-killed.ts";
import type { Diagnosis, Rule, Subject } from "./rule.ts";

export const sandboxLost: Rule = {
  reason: "SandboxLost",
  check(subject: Subject): Diagnosis {
    if (withRole(subject.pod, "init").some((container) => oomKilledRun(subject, container))) return undefined;
    const death = deathOf(subject);
    if (typeof death !== "object") return death;
    const last = subject.pod.containers.findLast((container) => container.id);
    return {
      ...death,
      nodeCause: "sandbox-lost",
      message:
        `the pod's sandbox died after container "${last?.name}" was created; the kubelet will never start this pod. ` +
        "Run the step again. If this recurs, look for reboots or runtime restarts on the node.",
    };
  },
};
