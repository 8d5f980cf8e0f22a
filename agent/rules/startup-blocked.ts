import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { MINUTE } from "../base/clock.ts";
import { isEnded, isLive } from "../model/pod.ts";
import type { Diagnosis, Rule, RuleInput } from "../model/rule.ts";
import type { Blockage, Symptom } from "../model/symptom.ts";
import { failable } from "./shared/replaceable.ts";

/** The kubelet enforces a deadline only once the hook has returned, which is when the pod is well again. */
const BEHIND_A_HOOK: Blockage = {
  isCertain: false,
  spared: { code: "work-in-progress", why: "while a postStart hook runs, the status does not show what has started" },
};

/** The kubelet waits for a native sidecar's startup probe, and for any postStart hook, with no time limit. */
export const startupBlocked: Rule<"events"> = {
  reason: "StartupBlocked",
  severity: 105,
  effect: "blocks-start",
  class: "step",
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE, fail: 10 * MINUTE },
  needs: { events: "watched" },
  check(input): Diagnosis {
    const { pod, facts } = input;
    if (!isLive(pod) || pod.paused) return undefined;
    const sidecar = pod.phase === "Pending" && pod.containers.find(hasFailedItsProbe);
    if (sidecar) return blockedByProbe(input, sidecar);
    const hooked = pod.containers.filter(({ startGate }) => startGate === "postStart");
    if (hooked.length === 0) return undefined;
    if (!facts.events) return "unknown";
    const { at, value } = facts.events;
    if (!value.lastStarted || !hooked.some(({ name }) => name === value.lastStarted?.container)) return undefined;
    const { container, ageMs } = value.lastStarted;
    return {
      cause: "post-start-hook",
      container,
      since: at - ageMs,
      evidence: "events",
      explainsEnd: true,
      blockage: BEHIND_A_HOOK,
      summary:
        `the postStart hook of container "${container}" has not returned. ` +
        "Until it does, the kubelet starts no later container and does not update the pod's status.",
      fix: "Find what the hook waits for, and give it a timeout. Other containers may have run already, whatever the status says.",
    };
  },
};

/** One that is still within its probe's `failureThreshold` is only slow, as its author has allowed. */
function hasFailedItsProbe(container: ContainerSnapshot): boolean {
  const run = isEnded(container) ? container : container.previous;
  const hasOtherCause = run?.reason === "OOMKilled" || run?.reason === "StartError";
  return container.role === "native-sidecar" && container.startGate === "startupProbe" && !!run && !hasOtherCause;
}

/** The cause counts as certain: the sidecar has used up the time that its author allows it. */
function blockedByProbe(input: RuleInput, { name }: ContainerSnapshot): Symptom {
  return {
    cause: "startup-probe",
    container: name,
    explainsEnd: true,
    blockage: { ...failable(input, true), failedAt: input.failedStarts?.get(name)?.at ?? -Infinity },
    summary: `sidecar "${name}" is restarted without passing its startup probe, so the containers after it cannot start.`,
    fix: "Read the sidecar's logs. Correct what its probe waits for, or raise failureThreshold if it is only slow.",
  };
}
