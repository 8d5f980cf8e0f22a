import { MINUTE, SECOND } from "../../base/clock.ts";
import { isEnded, isLive, withRole } from "../../model/pod.ts";
import type { Diagnosis, Rule } from "../../model/rule.ts";
import { hasFailedStep } from "./attempt.ts";

/** A pod is created before the status that names it is written, and a status can roll back to adopt it. */
const UNRECORDED_PATIENCE_MS = 3 * MINUTE;
/** The steps after a failed one skip themselves, and Tekton may see that before the agent does. */
const SKIPPING_MS = 10 * SECOND;

export const supersededAttempt: Rule<"taskRun"> = {
  reason: "SupersededAttempt",
  severity: 160,
  effect: "lingers",
  class: "infrastructure",
  defaultAction: "end",
  afterMs: { report: 0, end: 30 * SECOND },
  needs: { taskRun: "watched" },
  check({ pod, facts }): Diagnosis {
    if (!pod.tekton || !isLive(pod)) return undefined;
    // Tekton retries once the steps have ended. The pod stays Running until the kubelet has stopped its sandbox.
    if (pod.containers.every((each) => isEnded(each) || each.role === "native-sidecar")) return undefined;
    if (!facts.taskRun || facts.taskRun.value.attempt === "unknown") return "unknown";
    const { attempt, currentPod, neverAdopted, outlivesRun } = facts.taskRun.value;
    if (attempt === "current") return undefined;
    const taskRun = `TaskRun "${pod.owner?.name}"`;
    if (attempt === "unrecorded") {
      return {
        cause: "unrecorded",
        since: facts.taskRun.since + UNRECORDED_PATIENCE_MS,
        evidence: "taskRun",
        summary: `${taskRun} does not name this pod as its current attempt.`,
        fix: "If it is nobody's working copy, delete it once the TaskRun has finished.",
      };
    }
    const what = outlivesRun
      ? "has failed"
      : `has ${neverAdopted ? "finished with" : "moved on to"} pod "${currentPod}"`;
    const steps = withRole(pod, "main");
    const mayBeSkipping = steps.some(hasFailedStep) && !steps.every(isEnded);
    return {
      ...(mayBeSkipping && { since: facts.taskRun.since + SKIPPING_MS }),
      cause: pod.tekton.ready ? "leftover" : "duplicate",
      prognosis: "superseded",
      evidence: "taskRun",
      summary: `${taskRun} ${what}, and nothing watches this ${outlivesRun ? "pod" : "one"}, which still holds its volumes and resources.`,
      fix: "Save its logs if you need them. It can then be deleted.",
    };
  },
};
