import { deepEquals } from "bun";
import type { Remedy } from "../../../proto/decision.ts";
import type { FactName } from "../../../proto/observation.ts";
import { SECOND } from "../../base/clock.ts";
import type { Choice } from "../../model/engine.ts";
import { isLive } from "../../model/pod.ts";
import { settingsOf } from "../../model/rule.ts";
import { type Candidate, type DecisionContext, type DecisionResult, refuse, waitToRead } from "./candidate.ts";
import { decideToRaise } from "./decide-raise.ts";
import { mostSevereFirst } from "./findings.ts";
import { DELAYS, endsAt, type Guard, PROTECTIONS } from "./guards.ts";
import type { PodState, Tracked } from "./pod-state.ts";

/** How old a reading may be when a pod is ended on it. */
const FRESH_MS = 15 * SECOND;

const URGENCY = { act: 0, resize: 1, wait: 2, refuse: 3 };

/** Decides what to do about a pod. Returns nothing if none of its findings could be a reason to end or resize it. */
export function decide(state: Readonly<PodState>, context: DecisionContext): DecisionResult | undefined {
  if (!isLive(state.pod) || state.gone) return undefined;
  const results = mostSevereFirst(state).flatMap((tracked) => decideOn(state, tracked, context) ?? []);
  for (const { reason, rule, symptom } of state.tracked.values()) {
    if (!rule || !symptom || settingsOf(context.config, rule).action !== "raise") continue;
    const result = decideToRaise(state, reason, symptom.container, context);
    if (result) results.push(result);
  }
  const [first] = results.sort(({ decision: a }, { decision: b }) => URGENCY[a.verdict] - URGENCY[b.verdict]);
  return (
    first && {
      decision: first.decision,
      wakeAt: Math.min(...results.map((result) => result.wakeAt ?? Infinity)),
      needs: results.flatMap((result) => result.needs ?? []),
    }
  );
}

function decideOn(state: Readonly<PodState>, tracked: Tracked, context: DecisionContext): DecisionResult | undefined {
  const { reason, rule, finding, symptom, prognosisSince } = tracked;
  if (!rule || !finding || !symptom) return undefined;
  const { action, endAfterMs } = settingsOf(context.config, rule);
  const { prognosis, spared } = symptom;
  if (action === "fail") return decideToFail({ ...context, state, reason, rule, endAfterMs, symptom }, tracked);
  if (action !== "end") {
    return prognosis && refuse(reason, "report-only", `rules.${reason}.action is report`);
  }
  if (!prognosis || prognosisSince === undefined) return spared && refuse(reason, spared.code, spared.why);
  return decideToEnd({ ...context, state, reason, rule, endAfterMs, symptom, prognosis, prognosisSince });
}

/**
 * A certain cause fails the pod after the rule's wait. A doubtful one has it replaced where `end` would, but whatever
 * could fail the step waits for `limits.doubtfulWait` more.
 */
function decideToFail(
  c: Omit<Candidate, "prognosis" | "prognosisSince">,
  { prognosisSince, blockedSince, certainSince }: Tracked,
): DecisionResult | undefined {
  const { blockage, prognosis } = c.symptom;
  if (blockedSince === undefined)
    return blockage?.spared && refuse(c.reason, blockage.spared.code, blockage.spared.why);
  const blocked = { ...c, symptom: { ...c.symptom, ...blockage }, prognosis: "blocked" } as const;
  if (certainSince !== undefined) return decideToEnd({ ...blocked, prognosisSince: certainSince });

  const endAfterMs = c.endAfterMs + c.config.limits.doubtfulWaitMs;
  const doubtful = { ...blocked, endAfterMs, prognosisSince: blockedSince };
  if (!prognosis || prognosisSince === undefined) return decideToEnd(doubtful);
  const replaced = { ...c, prognosis, prognosisSince };
  const choice = choiceFor(replaced);
  if ("refuse" in choice) return decideToEnd(doubtful);
  return decideToEnd("remedy" in choice && mayFailStep(c.state, choice.remedy) ? { ...doubtful, prognosis } : replaced);
}

/** An engine that needs its pods evicted at once can take one that keeps its grace period for failed. */
function mayFailStep({ pod, engine }: Readonly<PodState>, remedy: Remedy): boolean {
  return remedy === "fail" || engine.evictsAtOnce?.(pod) === false;
}

function choiceFor(c: Candidate): Choice {
  const { pod, facts, engine } = c.state;
  const budget = c.config.limits.evictionsPerStep;
  return engine.choose({ pod, facts, prognosis: c.prognosis, evicted: evicted(c), budget });
}

function decideToEnd(c: Candidate): DecisionResult {
  const { state, reason } = c;
  const protection = firstObjection(PROTECTIONS, c);
  if (protection) return protection;

  const choice = choiceFor(c);
  if ("needs" in choice) return waitToRead(c, [choice.needs]);
  if ("refuse" in choice) return refuse(reason, choice.refuse, choice.why);

  const { remedy, why } = choice;
  const dryRunDecision = {
    verdict: "refuse",
    reason,
    code: "dry-run",
    remedy,
    why: `this is a dry run; ${why}`,
  } as const;
  // A dry run leaves the pod as it is, and would otherwise read its evidence again for ever.
  const isRepeated = deepEquals({ ...state.decision, policy: undefined }, dryRunDecision);
  if (c.dryRun && c.now >= endsAt(c) && isRepeated) return { decision: dryRunDecision };

  const delay = firstObjection(DELAYS, c);
  if (delay) return delay;

  const stale = [...new Set([c.symptom.evidence, ...(c.symptom.recheck ?? []), choice.evidence])].filter((name) =>
    isStale(c, name),
  ) as FactName[];
  if (stale.length > 0) return waitToRead(c, stale);
  return { decision: c.dryRun ? dryRunDecision : { verdict: "act", reason, remedy, why } };
}

function firstObjection(guards: readonly Guard[], c: Candidate): DecisionResult | undefined {
  for (const guard of guards) {
    const result = guard(c);
    if (result) return result;
  }
  return undefined;
}

/** Counts the step's other evicted pods. Its own entry is made before its eviction, which may not have happened. */
function evicted({ state, node }: Candidate): number {
  const { evictions, evictionRecord } = state.facts;
  const onAnyNode = [...(evictions?.value ?? []), ...(evictionRecord?.value.uids ?? [])];
  const uids = new Set([...(node.budgets.evictions[state.pod.step] ?? []), ...onAnyNode]);
  for (const uid of [state.pod.uid, ...(state.facts.earlierEvictions?.value ?? [])]) uids.delete(uid);
  return uids.size;
}

/** A pod is ended only on a recent reading that was made after the wait was over. */
function isStale(c: Candidate, name: FactName | undefined): boolean {
  if (name === undefined) return false;
  const at = c.state.facts[name]?.at ?? -Infinity;
  return at < endsAt(c) || at <= c.prognosisSince || c.now - at > FRESH_MS;
}
