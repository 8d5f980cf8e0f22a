import type { Outcome, Remedy } from "../../../../proto/decision.ts";
import type { Conclusion, Reported } from "../../../../proto/journal.ts";
import type { FactObservation } from "../../../../proto/observation.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../../proto/snapshot.ts";
import { describeDecision } from "../../../model/describe-decision.ts";
import { FACTS } from "../../catalog.ts";

export const CHANNELS: Record<Reported["channel"], string> = {
  event: "as an Event",
  "task-result": "in the workflow's task result",
  annotation: "in the pod's annotation",
  status: "in the pod's status message",
  usage: "",
  log: "kept the log of a container",
  wake: "woke the engine's controller: the step's executor ended abnormally, and the pod was not marked completed",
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

/** Describes what has changed since the last snapshot. It is empty if nothing worth showing has. */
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

/** It is empty for a reading that shows nothing, and for a fact of a later version. */
export function describeFact({ name, value }: FactObservation): string {
  return FACTS[name]?.describe?.(value) ?? "";
}
