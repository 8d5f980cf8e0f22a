import { MINUTE } from "../../base/clock.ts";
import { isLive } from "../../core/pod.ts";
import type { Diagnosis, Rule, RuleInput } from "../../core/rule.ts";

/** A pod is created before the status that names it is written, and a status can roll back to adopt it. */
const UNRECORDED_PATIENCE_MS = 3 * MINUTE;

export const supersededAttempt: Rule = {
  reason: "SupersededAttempt",
  check({ pod, facts }: RuleInput): Diagnosis {
    if (!pod.tekton || !isLive(pod)) return undefined;
    if (!facts.taskRun || facts.taskRun.value.attempt === "unknown") return "unknown";
    const { attempt, currentPod, neverAdopted } = facts.taskRun.value;
    if (attempt === "current") return undefined;
    const taskRun = `TaskRun "${pod.owner?.name}"`;
    if (attempt === "unrecorded") {
      return {
        cause: "unrecorded",
        since: facts.taskRun.since + UNRECORDED_PATIENCE_MS,
        evidence: "taskRun",
        message: `${taskRun} does not name this pod as its current attempt. Delete the pod once the TaskRun has finished.`,
      };
    }
    return {
      cause: pod.tekton.ready ? "leftover" : "duplicate",
      prognosis: "superseded",
      evidence: "taskRun",
      message:
        `${taskRun} has ${neverAdopted ? "finished with" : "moved on to"} pod "${currentPod}", and nothing watches this ` +
        "one, which still holds its volumes and resources. It can be ended without loss.",
    };
  },
};
