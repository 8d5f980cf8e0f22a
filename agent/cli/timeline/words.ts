import type { Outcome, Remedy } from "../../../proto/decision.ts";
import type { Conclusion, Reported } from "../../../proto/journal.ts";
import type { FactObservation } from "../../../proto/observation.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { plural, quoted } from "../../base/text.ts";
import { describeDecision } from "../../core/describe-decision.ts";

export const CHANNELS: Record<Reported["channel"], string> = {
  event: "as an Event",
  "task-result": "in the workflow's task result",
  annotation: "in the pod's annotation",
  status: "in the pod's status message",
};

export function describeConclusion(conclusion: Conclusion): string {
  if (conclusion.kind === "decided") return describeDecision(conclusion.decision);
  return conclusion.kind === "cleared" ? `${conclusion.finding.reason} no longer holds` : conclusion.finding.message;
}

export function describeOutcome(remedy: Remedy, outcome: Outcome): string {
  const outcomes: Record<Outcome, string> = {
    done: `${remedy}ed the pod`,
    unsure: `tried to ${remedy} the pod, and got no clear answer`,
    abandoned: `did not ${remedy} the pod, as it had changed meanwhile`,
    "disruption-budget": `could not ${remedy} the pod: a disruption budget forbids it`,
    forbidden: `could not ${remedy} the pod: the API server forbids it`,
  };
  return outcomes[outcome];
}

/** What is new in a snapshot. It is empty where nothing is that a person would care for. */
export function describeChange(pod: PodSnapshot, before: PodSnapshot | undefined): string {
  const known = new Set(before ? clausesOf(before) : []);
  const clauses = clausesOf(pod).filter((clause) => !known.has(clause));
  if (before?.sandboxReady && pod.sandboxReady === false) clauses.push("its sandbox is gone");
  return clauses.join("; ");
}

function clausesOf(pod: PodSnapshot): string[] {
  return [
    pod.statusReason ? `${pod.phase} (${pod.statusReason})` : pod.phase,
    pod.owner && `owned by ${pod.owner.kind} "${pod.owner.name}"`,
    ...pod.containers.map(describeContainer),
    pod.disruption && `disrupted (${pod.disruption})`,
    pod.deletion && "being deleted",
  ].filter((clause) => typeof clause === "string");
}

function describeContainer({ name, role, state, reason, exitCode, previous }: ContainerSnapshot): string | undefined {
  const subject = `${role === "init" ? "init container " : ""}"${name}"`;
  if (state === "running") return `${subject} runs${previous ? " again" : ""}`;
  if (state === "terminated")
    return `${subject} exited ${exitCode}${reason && reason !== "Completed" ? ` (${reason})` : ""}`;
  const isUsual = !reason || reason === "PodInitializing" || reason === "ContainerCreating";
  return isUsual ? undefined : `${subject} waits (${reason})`;
}

/** It is empty for a reading that shows nothing. */
export function describeFact(fact: FactObservation): string {
  switch (fact.name) {
    case "progress":
      return fact.value;
    case "events": {
      const { sandbox, volume } = fact.value;
      const failures = [
        sandbox && `its sandbox fails (${sandbox.cause})`,
        volume && `a volume fails (${volume.obstacle})`,
      ];
      return sandbox || volume ? `its Events show that ${failures.filter(Boolean).join(" and ")}` : "";
    }
    case "oomKills": {
      const kills = Object.values(fact.value).reduce((sum, { count }) => sum + count, 0);
      return kills > 0 ? `the kernel has counted ${plural(kills, "OOM kill")} in it` : "";
    }
    case "processes":
      return fact.value === "none" ? "its cgroup holds no process" : "";
    case "missingExitFiles":
      return fact.value.length > 0 ? `${quoted(fact.value)} left no exit file` : "";
    case "mounts":
      return fact.value.length > 0 ? `${quoted(fact.value)} is still mounted` : "";
    case "taskRun":
      return fact.value.attempt === "superseded" ? `its TaskRun has moved on to "${fact.value.currentPod}"` : "";
    case "evictions":
      return fact.value.length > 0 ? `its step has had ${plural(fact.value.length, "eviction")}` : "";
    case "progressFault":
      return fact.value ? `its progress file is at fault (${fact.value.cause ?? "fatal to Argo's executor"})` : "";
    default:
      return "";
  }
}
