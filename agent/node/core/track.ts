import { deepEquals } from "bun";
import type { Config } from "../../../proto/config.ts";
import type { Conclusion } from "../../../proto/journal.ts";
import type { FactName } from "../../../proto/observation.ts";
import { Damper } from "../../base/damper.ts";
import { isLive, withRole } from "../../model/pod.ts";
import { type AnyRule, settingsOf } from "../../model/rule.ts";
import { type Symptom, toStored } from "../../model/symptom.ts";
import type { NodeState } from "./node-state.ts";
import { findingKey, type PodState, type Tracked } from "./pod-state.ts";

export interface Tracking {
  conclusions: Conclusion[];
  needs: FactName[];
  wakeAt: number;
}

interface PodPass extends Tracking {
  state: PodState;
  node: NodeState;
  config: Config;
  now: number;
}

/** Runs the rules on a pod. A symptom that has lasted becomes a finding, which clears when the symptom goes. */
export function track(
  rules: readonly AnyRule[],
  state: PodState,
  node: NodeState,
  config: Config,
  now: number,
): Tracking {
  const pass: PodPass = { state, node, config, now, conclusions: [], needs: [], wakeAt: Infinity };
  const seen = new Set<string>();
  const unknown = new Set<AnyRule | undefined>();
  for (const rule of rules) {
    if (settingsOf(config, rule).action === "off") continue;
    const diagnosis = rule.check(state, node, config);
    if (diagnosis === "unknown") unknown.add(rule);
    else if (Array.isArray(diagnosis)) for (const one of diagnosis) seen.add(follow(pass, rule, one));
    else if (diagnosis) seen.add(follow(pass, rule, diagnosis));
  }
  for (const [key, tracked] of state.tracked) {
    if (!tracked.finding && tracked.rule && tracked.symptom && explainsEnd(state, tracked.symptom))
      report(pass, tracked.rule, tracked, tracked.symptom);
    if (seen.has(key)) continue;
    tracked.symptom = undefined;
    tracked.prognosisSince = undefined;
    timeBlockage(tracked, now);
    if (tracked.finding && (unknown.has(tracked.rule) || isCauseOfEnd(state, tracked))) continue;
    clear(pass, tracked, tracked.rule?.endsWithContainer || failsAnotherWay(pass, seen));
    state.tracked.delete(key);
  }
  return pass;
}

/** A pod that fails or is deleted has not recovered. Its findings stay, as the cause that people will look for. */
function isCauseOfEnd({ pod, ending }: PodState, { rule, reason }: Tracked): boolean {
  if (rule?.endsWithContainer) return ending?.reason === reason;
  return (
    pod.phase === "Failed" || (pod.phase !== "Succeeded" && !!pod.deletion) || (!!ending && ending.status !== "unsure")
  );
}

/** Whether the pod has failed or been deleted with this symptom still keeping a container from running. */
function explainsEnd({ pod, gone }: PodState, symptom: Symptom): boolean {
  if (!symptom.explainsEnd || pod.phase === "Succeeded" || !(gone || pod.deletion || pod.phase === "Failed"))
    return false;
  const mains = withRole(pod, "main");
  const named = mains.filter(({ name }) => name === symptom.container);
  const blocked = named.length > 0 ? named : symptom.container ? mains : pod.containers;
  return blocked.every(({ id, reason }) => !id || reason === "StartError");
}

/** Whether the pass has found something new, or sees something else that keeps the pod from starting. */
function failsAnotherWay({ state, conclusions }: PodPass, seen: Set<string>): boolean {
  return (
    conclusions.some(({ kind }) => kind === "found") ||
    [...seen].some((key) => state.tracked.get(key)?.symptom?.explainsEnd)
  );
}

/** The same fault can show with its cause and without, by turns. */
function withKnownCause(symptom: Symptom, { symptom: before, finding }: Tracked): Symptom {
  const { cause, summary, fix, subject, class: known } = before ?? finding ?? {};
  const isKnown = symptom.cause === "unknown" && cause && summary && fix;
  return isKnown ? { ...symptom, cause, summary, fix, subject, class: known } : symptom;
}

function follow(pass: PodPass, rule: AnyRule, seen: Symptom): string {
  const { state, now } = pass;
  const { reason } = rule;
  const key = findingKey({ reason, container: seen.container });
  const tracked = state.tracked.getOrInsert(key, { reason, rule, since: now });
  const symptom = withKnownCause(seen, tracked);
  tracked.symptom = symptom;
  if ((symptom.progressedAt ?? -Infinity) > tracked.since && !isCauseOfEnd(state, tracked)) {
    tracked.since = symptom.progressedAt ?? now;
    clear(pass, tracked);
  }
  // A start that an earlier symptom put in the future does not hold for one that is here now.
  tracked.since = symptom.since ?? Math.min(tracked.since, now);
  tracked.prognosisSince = symptom.prognosis ? Math.max(tracked.prognosisSince ?? now, tracked.since) : undefined;
  timeBlockage(tracked, now);
  // A restart of the agent also moves `since` ahead, and that is no sign of life.
  const showedLife = tracked.since > now && (symptom.aliveAt ?? -Infinity) >= state.seenAt;
  if (showedLife && !isCauseOfEnd(state, tracked)) clear(pass, tracked);
  const isReady = tracked.finding ? hasEvidence(pass, symptom) : isDue(pass, rule, tracked.since, symptom);
  if (isReady) report(pass, rule, tracked, symptom);
  return key;
}

function timeBlockage(tracked: Tracked, now: number): void {
  const blockage = tracked.symptom?.blockage;
  const isBlocked = !!blockage && !blockage.spared;
  tracked.blockedSince = isBlocked ? (tracked.blockedSince ?? now) : undefined;
  tracked.certainSince = isBlocked && blockage.isCertain ? (tracked.certainSince ?? now) : undefined;
}

/** A finding from the agent's last run is not reworded until its evidence has been read in this run. */
function hasEvidence({ state, needs }: PodPass, { evidence, provenByStatus }: Symptom): boolean {
  if (!evidence || provenByStatus || state.facts[evidence]) return true;
  needs.push(evidence);
  return false;
}

function isDue(pass: PodPass, rule: AnyRule, since: number, { evidence, provenByStatus }: Symptom): boolean {
  const { state, node, config, now } = pass;
  const earliest = rule.waitsForWarmNode ? node.upSince + config.limits.nodeWarmupMs : -Infinity;
  const dueAt = Math.max(earliest, since + settingsOf(config, rule).reportAfterMs);
  if (now < dueAt) {
    pass.wakeAt = Math.min(pass.wakeAt, dueAt);
    return false;
  }
  if (!evidence || provenByStatus || (state.facts[evidence]?.at ?? -Infinity) >= dueAt) return true;
  pass.needs.push(evidence);
  return false;
}

function report(pass: PodPass, rule: AnyRule, tracked: Tracked, symptom: Symptom): void {
  const { state, conclusions } = pass;
  const finding = toStored(rule, symptom);
  if (deepEquals(finding, tracked.finding)) return;
  // Ending a pod changes its containers' states. The finding that it was ended for keeps its words.
  if (tracked.finding && state.ending?.reason === tracked.reason) return;
  if (isDamped(pass, findingKey(finding))) return;
  conclusions.push({ kind: tracked.finding ? "revised" : "found", uid: state.pod.uid, finding });
  tracked.finding = finding;
}

/** A finding that keeps changing or coming back is raised less and less often. A pod's final state is never held back. */
function isDamped(pass: PodPass, key: string): boolean {
  const { state, now } = pass;
  state.dampers ??= new Map();
  const damper = state.dampers.getOrInsertComputed(key, () => new Damper());
  const isDelayed = now < damper.opensAt && isLive(state.pod) && !state.gone;
  if (isDelayed) pass.wakeAt = Math.min(pass.wakeAt, damper.opensAt);
  else damper.noteChange(now);
  return isDelayed;
}

function clear({ state, conclusions }: PodPass, tracked: Tracked, isReplaced: boolean = false): void {
  const { finding } = tracked;
  if (finding)
    conclusions.push({ kind: "cleared", uid: state.pod.uid, finding, ...(isReplaced && { replaced: true }) });
  tracked.finding = undefined;
}
