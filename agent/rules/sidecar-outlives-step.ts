import { MINUTE } from "../base/clock.ts";
import { quoted } from "../base/text.ts";
import { hasSucceeded, isEnded, isLive, isRunning, withRole } from "../model/pod.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { endableUnlessProgressing, lastProgressAt, type ProgressFacts } from "./shared/last-progress.ts";

/** While the engine's helper runs it may be uploading outputs, perhaps through that very sidecar. */
export const sidecarOutlivesStep: Rule<"pace" | ProgressFacts> = {
  reason: "SidecarOutlivesStep",
  severity: 90,
  effect: "blocks",
  class: "definition",
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE, end: 10 * MINUTE },
  needs: { pace: "watched", progress: "watched", progressLineAgeMs: "watched" },
  findsStall: true,
  endsAfterSuccess: true,
  check({ pod, facts }, _node, config): Diagnosis {
    const sidecars = withRole(pod, "sidecar").filter(isRunning);
    if (!isLive(pod) || pod.paused || sidecars.length === 0 || pod.restartPolicy === "Always") return undefined;
    if (sidecars.some(({ id = "" }) => facts.pace?.value[id]?.activity === "busy")) return undefined;
    const work = [...withRole(pod, "main"), ...withRole(pod, "helper")];
    if (work.length === 0 || !work.every(pod.restartPolicy === "Never" ? isEnded : hasSucceeded)) return undefined;
    return {
      ...endableUnlessProgressing(pod, config),
      subject: sidecars.map(({ name }) => name).join(),
      summary: `the step's work has ended, but sidecar ${quoted(sidecars.map((sidecar) => sidecar.name))} keeps the pod running.`,
      progressedAt: lastProgressAt({ facts }),
      fix:
        "If it is still at work, as with an upload, let it finish; have it write to the progress file to silence this. " +
        "If it only serves the step, as a proxy does, make it a native sidecar, which the kubelet stops with the step.",
    };
  },
};
