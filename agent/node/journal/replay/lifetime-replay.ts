import type { Config } from "../../../../proto/config.ts";
import type { Decision } from "../../../../proto/decision.ts";
import type { Checkpoint, JournalRecord } from "../../../../proto/journal.ts";
import type { Observation } from "../../../../proto/observation.ts";
import { SECOND } from "../../../base/clock.ts";
import { redeclared } from "../../../engines/declared/index.ts";
import { configFor, isWatchedNamespace } from "../../../model/policy.ts";
import { raisesMemory } from "../../../model/rule.ts";
import { CATALOG } from "../../catalog.ts";
import { Evaluator } from "../../core/evaluator.ts";
import { CheckpointBuilder } from "../checkpoint-builder.ts";
import { byStamp } from "../order.ts";
import { type AgentLifetime, isAct, isConclusion, isObservation, type ReplayRecord } from "./agent-lifetime.ts";
import { AssumedFacts } from "./assumed-facts.ts";
import { ProgressGaps } from "./progress-gaps.ts";
import type { Divergence, ReplayLog } from "./replay-log.ts";

/** Live timers fire a little late. A record this soon after a wake-up gives the time at which it really fired. */
const TIMER_LAG_MS = SECOND;

export interface LifetimeReplayOptions {
  config: Config;
  /** The configuration that the run had. */
  liveConfig: Config;
  memory: Checkpoint;
  outcome: ReplayLog;
}

/** Drives the real rules through one run of the agent. */
export class LifetimeReplay {
  private readonly checkpoints: CheckpointBuilder;
  private readonly evaluator: Evaluator;
  /** Only with another configuration. With the run's own, a read that the recording lacks is one that failed. */
  private readonly assumedFacts: AssumedFacts | undefined;
  private readonly progressGaps: ProgressGaps;
  private last: JournalRecord;
  private now: number;
  private isPassDue = false;
  private firstView: (ReplayRecord & Observation) | undefined;

  constructor(
    readonly run: AgentLifetime,
    private readonly options: LifetimeReplayOptions,
  ) {
    const { start } = run;
    this.evaluator = new Evaluator(CATALOG, options.config, start.dryRun, options.memory, start.at);
    this.checkpoints = new CheckpointBuilder(options.memory, "start");
    this.assumedFacts = Bun.deepEquals(options.config, options.liveConfig) ? undefined : new AssumedFacts(run);
    this.progressGaps = new ProgressGaps(run);
    this.last = start;
    this.now = start.at;
  }

  /** Takes the run's records, in order. Observations with one time were one burst, and had one pass. */
  take(record: JournalRecord): void {
    for (const pod of this.progressGaps.before(record, this.evaluator.node.pods.values())) {
      this.note(pod.uid, "Its progress may have been dropped here, so it is not taken for stalled.");
      this.evaluator.observe({ kind: "pod", uid: pod.uid, pod }, this.now);
    }
    if (!isObservation(record) && !isConclusion(record)) return;
    if (byStamp(record, this.run.start) < 0) {
      this.loadEarlierRecord(record);
      return;
    }
    if (this.firstView) this.observe(this.firstView, this.firstView.at);
    this.firstView = undefined;
    if (this.isPassDue && record.at !== this.now) this.pass();
    this.wakeUntil(record.at - (this.assumedFacts ? 0 : TIMER_LAG_MS));
    this.last = record;
    this.now = Math.max(this.now, record.at);
    if (isConclusion(record)) this.pass();
    else if (this.isApplicable(record)) this.observe(record, this.now);
    if (record.kind === "fact" && record.name === "resizes" && !this.raises(this.options.config, record.uid))
      this.note(record.uid, "The live agent resized the pod here, and what follows shows it with that memory.");
    if (isAct(record)) this.followLiveAct(record.uid, record.seq);
  }

  /** Returns what these rules would hand to the next run. */
  finish(): Checkpoint {
    if (this.isPassDue) this.pass();
    this.wakeUntil(this.run.last.at);
    for (const uid of this.options.outcome.diverged.keys()) this.checkpoints.apply({ kind: "gone", uid }, this.now);
    return this.checkpoints.current;
  }

  /** What came before a checkpoint is needed only for the pods that were still there. */
  private loadEarlierRecord(record: ReplayRecord): void {
    const { start } = this.run;
    // A fresh view would make the rules forget what they remember of the pods that are yet to be shown.
    if (record.kind === "view") this.firstView = record;
    if (!isObservation(record) || record.kind === "action" || record.kind === "view") return;
    if (record.kind === "pod" && !redeclared(record.pod, this.options.config.engines)) return;
    if (record.kind === "node" || Object.hasOwn(start.memory.pods, record.uid)) this.observe(record, record.at);
  }

  private isApplicable(record: ReplayRecord & Observation): boolean {
    if (!("uid" in record)) return true;
    if (this.options.outcome.diverged.has(record.uid)) return false;
    const { config } = this.options;
    if (record.kind === "pod")
      return isWatchedNamespace(config, record.pod.namespace) && !!redeclared(record.pod, config.engines);
    return record.kind !== "action" || this.evaluator.node.pods.get(record.uid)?.ending !== undefined;
  }

  private observe(observation: Observation, at: number): void {
    const pod = observation.kind === "pod" && redeclared(observation.pod, this.options.config.engines);
    for (const shown of this.progressGaps.through(pod ? { ...observation, pod } : observation))
      this.evaluator.observe(shown, at);
    this.checkpoints.apply(observation, at);
    this.isPassDue = true;
  }

  private wakeUntil(until: number): void {
    for (;;) {
      const at = Math.max(this.now + 1, Math.min(this.evaluator.wakeAt, this.assumedFacts?.nextAt ?? Infinity));
      if (at >= until) return;
      this.now = at;
      for (const { observation, assumption } of this.assumedFacts?.take(at) ?? []) {
        this.note(observation.uid, `The recording lacks a reading that these rules ask for. Assumed: ${assumption}.`);
        this.observe(observation, at);
      }
      this.pass();
    }
  }

  private pass(): void {
    const { outcome } = this.options;
    this.isPassDue = false;
    const { conclusions, pods } = this.evaluator.pass(this.now);
    for (const state of pods) this.assumedFacts?.review(state, this.last.seq, this.now);
    const heard = conclusions.filter(({ uid }) => uid === undefined || !outcome.diverged.has(uid));
    for (const conclusion of heard) {
      this.checkpoints.apply(conclusion, this.now);
      outcome.steps.push({ ...conclusion, time: this.time });
    }
    for (const conclusion of heard) {
      if (conclusion.kind === "decided" && conclusion.decision.verdict === "resize")
        this.followResize(conclusion.uid, conclusion.decision);
      if (conclusion.kind !== "decided" || conclusion.decision.verdict !== "act") continue;
      const { uid, decision } = conclusion;
      if (this.run.actsNear(uid, decision.remedy, this.now)) continue;
      this.note(uid, `The live agent did not ${decision.remedy} the pod here. Assumed: it works, and the pod goes.`);
      this.observe(
        { kind: "action", uid, reason: decision.reason, remedy: decision.remedy, outcome: "done" },
        this.now,
      );
      this.diverge(uid, "ended-in-replay");
    }
  }

  /** A request that is never answered keeps the rules from deciding on it again. */
  private followResize(uid: string, { container, fromBytes, toBytes }: Extract<Decision, { verdict: "resize" }>): void {
    if (this.raises(this.options.liveConfig, uid) && !this.run.start.dryRun) return;
    this.note(
      uid,
      "The live agent did not resize the pod here, so the recording cannot show what would have come of it.",
    );
    const declared = { limitBytes: fromBytes, requestBytes: fromBytes };
    const resize = { declared, fromBytes, toBytes, heldBytes: 0, askedBytes: [], cuts: 0, failures: 0 };
    const earlier = this.evaluator.node.pods.get(uid)?.facts.resizes?.value;
    this.observe({ kind: "fact", uid, name: "resizes", value: { ...earlier, [container]: resize } }, this.now);
  }

  private raises(config: Config, uid: string): boolean {
    return raisesMemory(configFor(config, this.evaluator.node.pods.get(uid)?.pod.namespace ?? ""));
  }

  private followLiveAct(uid: string, seq: number): void {
    const state = this.evaluator.node.pods.get(uid);
    if (!state || state.ending || !this.run.wentThrough(uid, seq)) return;
    this.note(uid, "The live agent ended the pod here, so the recording cannot show what would have become of it.");
    this.diverge(uid, "ended-live");
  }

  private diverge(uid: string, how: Divergence): void {
    this.options.outcome.diverged.set(uid, how);
    this.observe({ kind: "gone", uid }, this.now);
    this.pass();
  }

  private note(uid: string, text: string): void {
    this.options.outcome.note(uid, this.time, text);
  }

  private get time(): number {
    return this.last.time + this.now - this.last.at;
  }
}
