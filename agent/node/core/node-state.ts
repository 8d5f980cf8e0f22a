import { deepEquals } from "bun";
import type { Checkpoint, PodCheckpoint } from "../../../proto/journal.ts";
import type { FactObservation, Observation } from "../../../proto/observation.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { SECOND } from "../../base/clock.ts";
import { Executors } from "../../model/executors.ts";
import { isEnded, isRunning, isTerminal, mayBeDead, withRole } from "../../model/pod.ts";
import type { Reading } from "../../model/readings.ts";
import { type Budgets, forgetEviction, noteEnd, renewIfFailed } from "./budgets.ts";
import type { Catalog } from "./catalog.ts";
import { withFailedStarts } from "./failed-starts.ts";
import { findingKey, type PodState } from "./pod-state.ts";
import { adoptedRaises, withheldAfter } from "./resize-record.ts";

/** After an outage the kubelet, too, must reach the API server and bring its pods' statuses up to date. */
const SETTLE_MS = 15 * SECOND;

/** All that is known of this node, built from observations alone. */
export class NodeState {
  readonly pods = new Map<string, PodState>();
  readonly executors = new Executors();
  readonly budgets: Budgets;
  /** The UIDs of the pods that the agent is ending right now. */
  readonly ending = new Set<string>();
  /** From when the watch's data may be acted on. */
  trustedFrom = Infinity;
  /** When the node joined or booted, whichever came later. */
  upSince: number;
  /** The API server's clock minus ours. */
  serverOffsetMs = 0;
  private hasSynced = false;
  private inherited: Record<string, PodCheckpoint>;

  constructor(
    private readonly catalog: Catalog,
    checkpoint: Checkpoint,
    now: number,
  ) {
    const { evictions, ends, pods } = structuredClone(checkpoint);
    this.budgets = { evictions, ends };
    this.inherited = pods;
    this.upSince = now;
  }

  /** Returns the pod that the observation is about, if it is known. */
  apply(observation: Observation, now: number): PodState | undefined {
    if (observation.kind === "node") this.upSince = now - observation.ageMs;
    if (observation.kind === "view") this.setView(observation.fresh, observation.serverTime, now);
    if (observation.kind === "pod") return this.update(observation.pod, now);
    const state = "uid" in observation ? this.pods.get(observation.uid) : undefined;
    if (!state) return undefined;
    if (observation.kind === "fact") noteFact(state, observation, now);
    state.withheld = withheldAfter(observation, state.withheld);
    if (observation.kind === "action") this.settle(state, observation, now);
    if (observation.kind === "gone") {
      state.gone = true;
      state.interrupted ||= !state.pod.deletion && hasWorkLeft(state.pod);
    }
    return state;
  }

  drop(state: PodState): void {
    this.pods.delete(state.pod.uid);
    this.ending.delete(state.pod.uid);
    this.executors.remove(state.pod);
  }

  private setView(fresh: boolean, serverTime: number, now: number): void {
    if (!fresh) {
      this.trustedFrom = Infinity;
      return;
    }
    this.serverOffsetMs = serverTime - now;
    this.trustedFrom = Math.min(this.trustedFrom, this.hasSynced ? now + SETTLE_MS : now);
    this.hasSynced = true;
    this.inherited = {};
  }

  private update(pod: PodSnapshot, now: number): PodState {
    const known = this.pods.get(pod.uid);
    const state = known ?? restore(this.catalog, pod, this.inherited[pod.uid], now);
    const engine = this.catalog.engineOf(pod);
    const leftJustNow = isLeaving(pod) && !(known && isLeaving(known.pod));
    if (leftJustNow && hasWorkLeft(state.pod) && pod.phase !== "Succeeded") state.interrupted = true;
    if ((pod.deletion?.graceSeconds ?? Infinity) < (state.pod.deletion?.graceSeconds ?? 0)) state.graceCutAt = now;
    const [before, after] = [known ? workingContainers(known) : [], workingContainers({ pod, engine })];
    if (!deepEquals(before, after)) state.workingSince = now;
    if (after.length === 0) state.workingSince = undefined;
    if (isTerminal(pod) && !isTerminal(state.pod)) state.endedAt = now;
    state.stoppedAt = mayBeDead(pod) ? (state.stoppedAt ?? now) : undefined;
    state.failedStarts = withFailedStarts(state.failedStarts, known?.pod, pod, now);
    renewIfFailed(this.budgets, pod, engine);
    state.pod = pod;
    state.engine = engine;
    state.gone = false;
    this.pods.set(pod.uid, state);
    this.executors.add(pod, engine.executorOf?.(pod));
    return state;
  }

  private settle(state: PodState, action: Extract<Observation, { kind: "action" }>, now: number): void {
    const { reason, remedy, outcome } = action;
    const { uid, step } = state.pod;
    const wasUnderWay = this.ending.delete(uid);
    if (outcome === "done" || outcome === "unsure") {
      if (wasUnderWay) noteEnd(this.budgets, now);
      if (action.resetsBudget) delete this.budgets.evictions[step];
      state.ending = { reason, remedy, status: outcome, at: now };
    } else {
      state.ending = state.ending?.earlier;
      if (state.ending?.remedy !== "evict") forgetEviction(this.budgets, step, uid);
    }
    if (outcome !== "done") state.failedAttempt = { outcome, at: now, count: (state.failedAttempt?.count ?? 0) + 1 };
  }
}

/** A pod that is new to this run, with what the last run remembered of it. */
function restore(catalog: Catalog, pod: PodSnapshot, checkpoint: PodCheckpoint | undefined, now: number): PodState {
  const state: PodState = {
    pod,
    engine: catalog.engineOf(pod),
    seenAt: now,
    interrupted: false,
    gone: false,
    facts: {},
    tracked: new Map(),
    needs: [],
  };
  const adopted = adoptedRaises(pod);
  if (adopted) state.facts.resizes = { value: adopted, at: now, since: now };
  if (!checkpoint) return state;
  state.withheld = checkpoint.withheld;
  for (const finding of checkpoint.findings) {
    const { reason } = finding;
    const rule = catalog.rules.find((candidate) => candidate.reason === reason);
    state.tracked.set(findingKey(finding), { reason, rule, since: now, finding });
  }
  state.decision = checkpoint.decision;
  if (checkpoint.oomKills) state.facts.oomKills = { value: checkpoint.oomKills, at: now, since: now };
  if (checkpoint.usageSoFar) state.facts.usageSoFar = { value: checkpoint.usageSoFar, at: now, since: now };
  if (checkpoint.disk) {
    const { peak } = checkpoint.disk;
    // It may have peaked while no agent ran.
    const seen = peak && !checkpoint.hasReportedUsage && { peak: { ...peak, isLowerBound: true as const } };
    state.facts.disk = { value: { ...checkpoint.disk, ...seen }, at: now, since: now };
  }
  if (checkpoint.resizes) {
    // The pod itself shows whether a request that was under way has arrived.
    const entries = Object.entries(checkpoint.resizes).map(([name, resize]) => [
      name,
      { ...resize, answer: resize.answer ?? "taken" },
    ]);
    state.facts.resizes = { value: Object.fromEntries(entries), at: now, since: now };
  }
  if (checkpoint.progress && state.tracked.values().some(({ rule }) => rule?.findsStall)) {
    state.facts.progress = { value: checkpoint.progress, at: now, since: -Infinity };
  }
  if (checkpoint.ending) {
    const { reason, remedy, done } = checkpoint.ending;
    state.ending = { reason, remedy, status: done ? "done" : "unsure", at: now };
  }
  return state;
}

function noteFact(state: PodState, { name, value }: FactObservation, now: number): void {
  const facts = state.facts as Record<string, Reading<unknown> | undefined>;
  const before = facts[name];
  facts[name] = { value, at: now, since: before && deepEquals(before.value, value) ? before.since : now };
}

/** Whether it is being deleted or was evicted. A `DisruptionTarget` alone is not enough, since it can be withdrawn. */
function isLeaving(pod: PodSnapshot): boolean {
  return pod.deletion !== undefined || (pod.phase === "Failed" && (!!pod.disruption || pod.statusReason === "Evicted"));
}

/** A main container also runs while it waits for a person, or for its engine's signal to start. */
function workingContainers({ pod, engine }: Pick<PodState, "pod" | "engine">): string[] {
  if (pod.paused || engine.withholdsStart?.(pod)) return [];
  return withRole(pod, "main")
    .filter(isRunning)
    .map(({ id, name }) => id ?? name);
}

function hasWorkLeft(pod: PodSnapshot): boolean {
  return !isTerminal(pod) && !withRole(pod, "main").every(isEnded);
}
