import { formatDuration } from "../base/units.ts";
import { isLive, isRunning, withRole } from "../node/pod.ts";
import type { Diagnosis, Rule, Subject } from "./rule.ts";

/** Silence is evidence only where the pod's author has said how long is too long. */
export const progressStalled: Rule = {
  reason: "ProgressStalled",
  check({ pod, facts, workingSince }: Subject): Diagnosis {
    const { stallAfterMs } = pod;
    if (stallAfterMs === undefined || workingSince === undefined || !pod.progressFile) return undefined;
    if (!isLive(pod) || pod.paused || pod.tekton?.ready === false) return undefined;
    if (!withRole(pod, "main").some(isRunning)) return undefined;
    const { progress } = facts;
    const state = progress ? `has stood at ${progress.value}` : "has not been written";
    return {
      since: Math.max(workingSince, progress?.since ?? 0) + stallAfterMs,
      evidence: "progressFault",
      message: `the step's progress ${state} for more than ${formatDuration(stallAfterMs)}. Read its logs to see what it waits for.`,
      // A file that cannot be understood may well be changing.
      ...(facts.progressFault?.value?.cause
        ? { spared: { code: "work-in-progress", why: "its progress file cannot be read, so it may be at work" } }
        : { standing: "running" }),
    };
  },
};
