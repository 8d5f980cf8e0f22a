import type { Config } from "../../proto/config.ts";
import type { Finding, Reason } from "../../proto/findings.ts";
import type { Conclusion } from "../../proto/journal.ts";
import type { FactName } from "../../proto/observation.ts";
import { RULES } from "../rules/index.ts";
import type { NodeState } from "./node-state.ts";
import { findingKey, type PodState, type Symptom, type Tracked } from "./pod-state.ts";

export interface Tracking {
  conclusions: Conclusion[];
  needs: FactName[];
  wakeAt: number;
}

interface Pass extends Tracking {
  state: PodState;
  node: NodeState;
  config: Config;
  now: number;
}

/** Runs every rule on a pod: notes when each symptom was first seen, raises those that have lasted, clears the healed. */
export function track(state: PodState, node: NodeState, config: Config, now: number): Tracking {
  const pass: Pass = { state, node, config, now, conclusions: [], needs: [], wakeAt: Infinity };
  const seen = new Set<string>();
  const unknown = new Set<Reason>();
  for (const rule of RULES) {
    if (config.rules[rule.reason].action === "off") continue;
    const diagnosis = rule.check(state, node, config);
    if (diagnosis === "unknown") unknown.add(rule.reason);
    else if (Array.isArray(diagnosis)) for (const one of diagnosis) seen.add(follow(pass, rule.reason, one));
    else if (diagnosis) seen.add(follow(pass, rule.reason, diagnosis));
  }
  for (const [key, tracked] of state.tracked) {
    if (seen.has(key)) continue;
    tracked.symptom = undefined;
    tracked.prognosisSince = undefined;
    if (tracked.finding && (unknown.has(tracked.reason) || outlivesThePod(state, tracked.reason))) continue;
    clear(pass, tracked);
    state.tracked.delete(key);
  }
  return pass;
}

/** A pod that fails or is deleted has not healed, and what was found is the cause that people will look for. */
function outlivesThePod({ pod, ending }: PodState, reason: Reason): boolean {
  if (reason === "ProcessOOMKilled") return ending?.reason === reason;
  return (
    pod.phase === "Failed" || (pod.phase !== "Succeeded" && !!pod.deletion) || (!!ending && ending.status !== "unsure")
  );
}

function follow(pass: Pass, reason: Reason, symptom: Symptom): string {
  const { state, now } = pass;
  const key = findingKey({ reason, container: symptom.container });
  const tracked: Tracked = state.tracked.get(key) ?? { reason, since: now };
  state.tracked.set(key, tracked);
  tracked.symptom = symptom;
  tracked.since = symptom.since ?? tracked.since;
  tracked.prognosisSince = symptom.prognosis ? Math.max(tracked.prognosisSince ?? now, tracked.since) : undefined;
  // A restart of the agent also moves `since` ahead, and that is no sign of life.
  const showedLife = tracked.since > now && (symptom.aliveAt ?? -Infinity) >= state.seenAt;
  if (showedLife && !outlivesThePod(state, reason)) clear(pass, tracked);
  if (tracked.finding ? isInformed(pass, symptom) : isDue(pass, tracked, symptom)) raise(pass, tracked, symptom);
  return key;
}

/** A finding from the last run is not reworded before its evidence has been read in this one. */
function isInformed({ state, needs }: Pass, { evidence, provenByStatus }: Symptom): boolean {
  if (!evidence || provenByStatus || state.facts[evidence]) return true;
  needs.push(evidence);
  return false;
}

function isDue(pass: Pass, tracked: Tracked, { evidence, provenByStatus }: Symptom): boolean {
  const { state, node, config, now } = pass;
  // A new node's storage drivers are not up yet.
  const earliest = tracked.reason === "VolumeStuck" ? node.upSince + config.limits.nodeWarmupMs : -Infinity;
  const dueAt = Math.max(earliest, tracked.since + config.rules[tracked.reason].reportAfterMs);
  if (now < dueAt) {
    pass.wakeAt = Math.min(pass.wakeAt, dueAt);
    return false;
  }
  if (!evidence || provenByStatus || (state.facts[evidence]?.at ?? -Infinity) >= dueAt) return true;
  pass.needs.push(evidence);
  return false;
}

function raise({ state, conclusions }: Pass, tracked: Tracked, symptom: Symptom): void {
  const { message, cause, container, containers } = symptom;
  const finding: Finding = {
    reason: tracked.reason,
    message: `${tracked.reason}: ${message}`,
    ...(cause && { cause }),
    ...(container && { container }),
    ...(containers && { containers }),
  };
  if (Bun.deepEquals(finding, tracked.finding)) return;
  // The words that a pod was ended with stay, whatever the kubelet then makes of its containers.
  if (tracked.finding && state.ending?.reason === tracked.reason) return;
  conclusions.push({ kind: tracked.finding ? "revised" : "found", uid: state.pod.uid, finding });
  tracked.finding = finding;
}

function clear({ state, conclusions }: Pass, tracked: Tracked): void {
  if (tracked.finding) conclusions.push({ kind: "cleared", uid: state.pod.uid, finding: tracked.finding });
  tracked.finding = undefined;
}
