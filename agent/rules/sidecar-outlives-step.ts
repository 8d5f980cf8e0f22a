import { quoted } from "../base/text.ts";
import { hasSucceeded, isEnded, isLive, isRunning, withRole } from "../core/pod.ts";
import type { Diagnosis, Rule, RuleInput } from "../core/rule.ts";

/** While the engine's helper runs it may be uploading outputs, perhaps through that very sidecar. */
export const sidecarOutlivesStep: Rule = {
  reason: "SidecarOutlivesStep",
  check({ pod }: RuleInput): Diagnosis {
    const sidecars = withRole(pod, "sidecar").filter(isRunning);
    if (!isLive(pod) || pod.paused || sidecars.length === 0 || pod.restartPolicy === "Always") return undefined;
    const work = [...withRole(pod, "main"), ...withRole(pod, "helper")];
    if (work.length === 0 || !work.every(pod.restartPolicy === "Never" ? isEnded : hasSucceeded)) return undefined;
    return {
      prognosis: "running",
      message:
        `the step's work has ended, but sidecar ${quoted(sidecars.map((sidecar) => sidecar.name))} keeps the pod running. ` +
        "Make it a native sidecar, or have it exit when the work does.",
    };
  },
};
