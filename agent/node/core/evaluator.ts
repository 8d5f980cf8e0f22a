import { deepEquals } from "bun";
import type { Config } from "../../../proto/config.ts";
import type { StoredFinding } from "../../../proto/findings.ts";
import type { Checkpoint, Conclusion } from "../../../proto/journal.ts";
import type { Observation } from "../../../proto/observation.ts";
import { configFor, policyFor, withPolicy } from "../../model/policy.ts";
import { settingsOf } from "../../model/rule.ts";
import { Breaker, failuresOf } from "./breaker.ts";
import { noteEviction } from "./budgets.ts";
import type { DecisionResult } from "./candidate.ts";
import type { Catalog } from "./catalog.ts";
import { decide } from "./decide.ts";
import { NodeState } from "./node-state.ts";
import type { PodState } from "./pod-state.ts";
import { withheldAfter } from "./resize-record.ts";
import { track } from "./track.ts";

export interface Pass {
  conclusions: Conclusion[];
  /** Every pod that was looked at, those that are gone included. */
  pods: PodState[];
}

/**
 * Observations in, conclusions out, with no I/O and no clock of its own. The live agent and `replay` both run this.
 * Whoever drives it calls `pass` after observing and at `wakeAt`, reads the facts in each pod's `needs`, and answers
 * every decision to act with an `action` observation.
 */
export class Evaluator {
  readonly node: NodeState;
  private readonly breaker: Breaker;
  private reported: StoredFinding | undefined;
  private readonly dirty = new Set<PodState>();
  private readonly waking = new Map<PodState, number>();

  constructor(
    private readonly catalog: Catalog,
    private readonly config: Config,
    private readonly dryRun: boolean,
    checkpoint: Checkpoint,
    now: number,
  ) {
    this.node = new NodeState(catalog, checkpoint, now);
    this.breaker = new Breaker(catalog.nodeRule, config.breaker, checkpoint.nodeFinding, now);
    this.reported = checkpoint.nodeFinding;
  }

  /** Present while the breaker is open. */
  get nodeFinding(): StoredFinding | undefined {
    return this.breaker.finding;
  }

  get wakeAt(): number {
    return Math.min(this.breaker.closesAt, ...this.waking.values());
  }

  wakeAtOf(state: PodState): number | undefined {
    return this.waking.get(state);
  }

  observe(observation: Observation, now: number): void {
    const state = this.node.apply(observation, now);
    if (state) this.dirty.add(state);
    if (observation.kind === "view" || observation.kind === "node" || observation.kind === "action") {
      for (const troubled of this.troubled()) this.dirty.add(troubled);
    }
  }

  pass(now: number): Pass {
    for (const [state, at] of this.waking) if (at <= now) this.dirty.add(state);
    const conclusions: Conclusion[] = [];
    for (const state of this.dirty) this.diagnose(state, now, conclusions);
    // The breaker counts every pod's failure before any decision is made.
    if (this.updateBreaker(now, conclusions)) {
      for (const state of this.troubled()) if (!this.dirty.has(state)) this.diagnose(state, now, conclusions);
    }
    const pods = [...this.dirty];
    this.dirty.clear();
    for (const state of pods) {
      if (!state.gone) this.recordDecision(state, now, conclusions);
      // An eviction can take effect before its reply arrives, and its outcome must still find the pod.
      else if (state.ending?.status !== "started") this.node.drop(state);
    }
    return { conclusions, pods };
  }

  /** Whether the decision to end a pod would be the same now. Reporting it first may have taken a while. */
  stillHolds(state: PodState, now: number): boolean {
    const { ending } = state;
    const decision = this.decisionFor(state, now)?.decision;
    // `why` is not compared: it counts the step's other evictions, which can begin in the same pass.
    return decision?.verdict === "act" && decision.reason === ending?.reason && decision.remedy === ending.remedy;
  }

  private troubled(): PodState[] {
    return [...this.node.pods.values()].filter((state) => state.tracked.size > 0);
  }

  private diagnose(state: PodState, now: number, conclusions: Conclusion[]): void {
    const tracking = track(this.catalog.rules, state, this.node, configFor(this.config, state.pod.namespace), now);
    conclusions.push(...tracking.conclusions);
    state.needs = tracking.needs;
    this.dirty.add(state);
    this.waking.delete(state);
    if (!state.gone) this.wake(state, tracking.wakeAt);
    this.breaker.note(state.pod.uid, failuresOf(state), now);
  }

  private updateBreaker(now: number, conclusions: Conclusion[]): boolean {
    const before = this.breaker.finding;
    this.breaker.update(now);
    const after = this.breaker.finding;
    const shown = settingsOf(this.config, this.catalog.nodeRule).action === "off" ? undefined : after;
    if (this.reported && this.reported !== shown) conclusions.push({ kind: "cleared", finding: this.reported });
    if (shown && this.reported !== shown) conclusions.push({ kind: "found", finding: shown });
    this.reported = shown;
    return before !== after;
  }

  private recordDecision(state: PodState, now: number, conclusions: Conclusion[]): void {
    if (state.ending && state.ending.status !== "unsure") return;
    const result = this.decisionFor(state, now);
    state.needs.push(...(result?.needs ?? []));
    this.wake(state, result?.wakeAt ?? Infinity);
    const decision = result?.decision;
    const { uid, step } = state.pod;
    if (decision && (decision.verdict === "act" || !deepEquals(decision, state.decision))) {
      conclusions.push({ kind: "decided", uid, decision });
      const before = state.withheld;
      state.withheld = withheldAfter({ kind: "decided", uid, decision }, before);
      // The finding says why a raise is withheld, so the rules must look again.
      if (!deepEquals(state.withheld, before)) this.wake(state, now + 1);
    }
    if (decision || !state.ending) state.decision = decision;
    if (decision?.verdict !== "act") return;
    const { reason, remedy } = decision;
    state.ending = { reason, remedy, status: "started", at: now, earlier: state.ending };
    this.node.ending.add(uid);
    if (remedy === "evict") noteEviction(this.node.budgets, step, uid);
  }

  private decisionFor(state: PodState, now: number): DecisionResult | undefined {
    if (state.tracked.size === 0) return undefined;
    const { catalog, node, dryRun } = this;
    const policy = policyFor(this.config, state.pod.namespace);
    const config = withPolicy(this.config, policy);
    const breakerOpen = this.breaker.finding !== undefined;
    const result = decide(state, { catalog, node, config, dryRun, now, breakerOpen });
    if (!result || !policy?.rules[result.decision.reason]) return result;
    return { ...result, decision: { ...result.decision, policy: policy.name } };
  }

  private wake(state: PodState, at: number): void {
    if (at < (this.waking.get(state) ?? Infinity)) this.waking.set(state, at);
  }
}
