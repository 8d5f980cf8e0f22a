import type { CoreV1Event } from "@kubernetes/client-node";
import type { Config } from "../../proto/config.ts";
import type { StoredFinding } from "../../proto/findings.ts";
import { MINUTE } from "../base/clock.ts";
import { timeOf } from "../base/time.ts";
import { engineOf, RULES, ruleOf } from "../engines/catalog.ts";
import { Executors } from "../model/executors.ts";
import type { Finding } from "../model/finding.ts";
import { mayBeDead } from "../model/pod.ts";
import { type Effect, settingsOf } from "../model/rule.ts";
import type { RunPod, Step } from "../model/run.ts";
import { eventsFactOf } from "../model/snapshot/events-fact.ts";
import { type Symptom, toStored } from "../model/symptom.ts";
import { evictionSymptom, podEvicted } from "../rules/pod-evicted.ts";
import { releasedDetails } from "./released-format.ts";

/** The kubelet gives a pod that it evicts little time to stop. */
const EVICTION_ENDS_STEP_MS = 2 * MINUTE;

/** A report may come from an agent of a later version, which has rules that this one does not know. */
export function effectOf({ reason }: Finding): Effect {
  return ruleOf(reason)?.effect ?? "advice";
}

export function isBlocking(finding: Finding): boolean {
  return effectOf(finding) === "blocks" || effectOf(finding) === "blocks-start";
}

export function affectsVerdict(finding: Finding): boolean {
  return isBlocking(finding) || effectOf(finding) === "damages";
}

/** It tells how a step is running, as by being slow or near a limit. The record of a raise lasts. */
export function isPassing({ reason }: Finding): boolean {
  const rule = ruleOf(reason);
  return !!rule?.mayPass && !rule.raisesMemory;
}

/** An older finding has no subject, but its words will not change, so they can stand in for one. */
export function fromStored(stored: StoredFinding): Finding {
  const { reason, cause, subject, limitBytes, size } = stored;
  const { summary = "", fix, container } = stored.summary ? stored : { ...releasedDetails(stored), ...stored };
  const key = JSON.stringify([reason, cause, container, subject ?? summary]);
  return {
    reason,
    class: stored.class ?? ruleOf(reason)?.class ?? "infrastructure",
    key,
    code: cause,
    summary,
    fix,
    container,
    limitBytes,
    size,
  };
}

export function bySeverity(a: { reason: string }, b: { reason: string }): number {
  const severityOf = (reason: string): number => ruleOf(reason)?.severity ?? -1;
  return severityOf(b.reason) - severityOf(a.reason);
}

/** Runs the agent's rules on what the API server shows of a pod. The facts that only its node has are left unread. */
export function checkRules(pod: RunPod, events: CoreV1Event[], config: Config, nowMs: number): Finding[] {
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
      .filter((symptom) => isCertain(symptom, settingsOf(config, rule).reportAfterMs, pod, nowMs))
      .map((symptom) => ({
        ...fromStored(toStored(rule, symptom)),
        isStuck: (symptom.aliveAt ?? 0) < nowMs,
        isEarly: symptom.since === undefined && symptom.explainsEnd,
      }));
  });
}

/** What Events still show of a deleted pod. They are found by its name, which an earlier pod of the step may have had. */
export function checkDeletedPod(
  { phase, endedMs, engineFiles }: Step,
  events: CoreV1Event[],
  nowMs: number,
): Finding[] {
  if (endedMs === undefined || (phase !== "succeeded" && phase !== "failed")) return [];
  const last = events.filter((event) => Math.abs(endedMs - timeOf(event)) <= EVICTION_ENDS_STEP_MS);
  const { eviction } = eventsFactOf(last, nowMs);
  // A pod that never started has done no part of the work, and others than the kubelet send `Evicted` too.
  if (!eviction || eviction.cause === "rejected" || eviction.cause === "unknown") return [];
  return [fromStored(toStored(podEvicted, evictionSymptom(eviction, phase === "succeeded", engineFiles)))];
}

/** An error on record counts at once. A state that healthy pods pass through must have lasted the rule's wait. */
function isCertain({ since, explainsEnd }: Symptom, waitMs: number, pod: RunPod, nowMs: number): boolean {
  if (since === undefined && (explainsEnd || waitMs === 0)) return true;
  return nowMs >= (since ?? pod.changedMs) + waitMs;
}
