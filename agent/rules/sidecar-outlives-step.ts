import { MINUTE } from "../base/clock.ts";
import { quoted } from "../base/text.ts";
import { hasSucceeded, isEnded, isLive, isRunning, withRole } from "../core/pod.ts";
import type { Diagnosis, Rule } from "../core/rule.ts";

/** While the engine's helper runs it may be uploading outputs, perhaps through that very sidecar. */
export const sidecarOutlivesStep: Rule = {
  reason: "SidecarOutlivesStep",
  gravity: 90,
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE, end: 10 * MINUTE },
  needs: {},
  endsAfterSuccess: true,
  check({ pod }): Diagnosis {
    const sidecars = withRole(pod, "sidecar").filter(isRunning);
    if (!isLive(pod) || pod.paused || sidecars.length === 0 || pod.restartPolicy === "Always") return undefined;
    const work = [...withRole(pod, "main"), ...withRole(pod, "helper")];
    if (work.length === 0 || !work.every(pod.restartPolicy === "Never" ? isEnded : hasSucceeded)) return undefined;
    return {
      prognosis: "running",
      summary: `the step's work has ended, but sidecar ${quoted(sidecars.map((sidecar) => sidecar.name))} keeps the pod running.`,
      fix: "Make it a native sidecar, or have it exit when the work does.",
    };
  },
};
