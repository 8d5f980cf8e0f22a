import type { CoreV1Event } from "@kubernetes/client-node";
import type { Config } from "../../proto/config.ts";
import { MINUTE } from "../base/clock.ts";
import { timeOf } from "../base/time.ts";
import { engineOf, RULES, ruleOf } from "../engines/catalog.ts";
import { Executors } from "../model/executors.ts";
import { mayBeDead } from "../model/pod.ts";
import type { AnyRule } from "../model/rule.ts";
import type { Cause, RunPod, Step } from "../model/run.ts";
import { eventsFactOf } from "../model/snapshot/events-fact.ts";
import type { Symptom } from "../model/symptom.ts";
import { evictionSymptom, podEvicted } from "../rules/pod-evicted.ts";

/** The kubelet gives a pod that it evicts little time to stop. */
const EVICTION_ENDS_STEP_MS = 2 * MINUTE;

export interface PodFinding extends Cause {
  container?: string;
}

/**
 * What a finding means for its step. `blocks-start`: the step cannot begin. `blocks`: it cannot go on or end.
 * `damages`: some of its work was killed, so even a success is in doubt. Any other finding is advice.
 */
const EFFECTS: Record<string, "blocks-start" | "blocks" | "damages"> = {
  SandboxLost: "blocks-start",
  SandboxFailed: "blocks-start",
  VolumeStuck: "blocks-start",
  ImagePullFailed: "blocks-start",
  ContainerNotStarted: "blocks-start",
  StartupBlocked: "blocks-start",
  ExecutorHung: "blocks",
  SidecarOutlivesStep: "blocks",
  StuckTerminating: "blocks",
  ProgressStalled: "blocks",
  InitContainerOOMKilled: "damages",
  ContainerOOMKilled: "damages",
  ProcessOOMKilled: "damages",
  PodEvicted: "damages",
  PodDeletedWhileRunning: "damages",
};

export function effectOf({ reason }: Cause): (typeof EFFECTS)[string] | undefined {
  return Object.hasOwn(EFFECTS, reason) ? EFFECTS[reason] : undefined;
}

export function bySeverity(a: { reason: string }, b: { reason: string }): number {
  const severityOf = (reason: string): number => ruleOf(reason)?.severity ?? -1;
  return severityOf(b.reason) - severityOf(a.reason);
}

/** Runs the agent's rules on what the API server shows of a pod. The facts that only its node has are left unread. */
export function checkRules(pod: RunPod, events: CoreV1Event[], config: Config, nowMs: number): PodFinding[] {
  const { snapshot } = pod;
  const input = {
    pod: snapshot,
    engine: engineOf(snapshot),
    facts: { events: { value: eventsFactOf(events, nowMs), at: nowMs, since: nowMs } },
    stoppedAt: mayBeDead(snapshot) ? Math.min(pod.changedMs, nowMs) : undefined,
    interrupted: snapshot.phase === "Failed" && (!!snapshot.disruption || snapshot.statusReason === "Evicted"),
  };
  const node = { executors: new Executors(), serverOffsetMs: 0 };
  // Only an agent sees progress change. Without that, a sidecar that is still uploading would be taken for a stall.
  const rules = RULES.filter(({ findsStall }) => !findsStall);
  return rules.flatMap((rule) => {
    const diagnosis = rule.check(input, node, config);
    const symptoms = diagnosis === "unknown" ? [] : [diagnosis ?? []].flat();
    return symptoms
      .filter((symptom) => isCertain(symptom, rule, pod, nowMs))
      .map(({ summary, fix, container, aliveAt = 0 }) => ({
        reason: rule.reason,
        summary,
        fix,
        container,
        isStuck: aliveAt < nowMs,
      }));
  });
}

/** What Events still show of a deleted pod. They are found by its name, which an earlier pod of the step may have had. */
export function checkDeletedPod({ phase, endedMs }: Step, events: CoreV1Event[], nowMs: number): PodFinding[] {
  if (endedMs === undefined || (phase !== "succeeded" && phase !== "failed")) return [];
  const last = events.filter((event) => Math.abs(endedMs - timeOf(event)) <= EVICTION_ENDS_STEP_MS);
  const { eviction } = eventsFactOf(last, nowMs);
  // A pod that never started has done no part of the work, and others than the kubelet send `Evicted` too.
  if (!eviction || eviction.cause === "rejected" || eviction.cause === "unknown") return [];
  const { summary, fix } = evictionSymptom(eviction, phase === "succeeded");
  return [{ reason: podEvicted.reason, summary, fix }];
}

/** An error on record counts at once. A state that healthy pods pass through must have lasted the rule's wait. */
function isCertain({ since, explainsEnd }: Symptom, rule: AnyRule, pod: RunPod, nowMs: number): boolean {
  if (since === undefined && (explainsEnd || rule.afterMs.report === 0)) return true;
  return nowMs >= (since ?? pod.changedMs) + rule.afterMs.report;
}
