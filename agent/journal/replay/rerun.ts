import type { Config } from "../../../proto/config.ts";
import type { JournalRecord, Memory } from "../../../proto/journal.ts";
import type { Observation } from "../../../proto/observation.ts";
import { SECOND } from "../../base/clock.ts";
import { Warden } from "../../warden/warden.ts";
import { Fold } from "../fold.ts";
import { byStamp } from "../order.ts";
import { BlindSpots } from "./blind-spots.ts";
import type { Outcome, Parting } from "./outcome.ts";
import { type Cue, isAct, isConclusion, isObservation, type Script } from "./script.ts";
import { StandIns } from "./stand-ins.ts";

/** A live timer rings a little late. A record that follows this soon shows when it did. */
const TIMER_LAG_MS = SECOND;

export interface RerunOptions {
  config: Config;
  /** Whether that is another configuration than the run's own. */
  isTrial: boolean;
  memory: Memory;
  outcome: Outcome;
}

/** Drives the real rules through one run of the agent. */
export class Rerun {
  private readonly fold: Fold;
  private readonly warden: Warden;
  /** Only in a trial. Under the run's own configuration, a read that the recording lacks is one that failed. */
  private readonly standIns: StandIns | undefined;
  private readonly blindSpots: BlindSpots;
  private last: JournalRecord;
  private now: number;
  private isPassDue = false;
  private firstView: (Cue & Observation) | undefined;

  constructor(
    readonly script: Script,
    private readonly options: RerunOptions,
  ) {
    const { start } = script;
    this.warden = new Warden(options.config, start.dryRun, options.memory, start.at);
    this.fold = new Fold(options.memory, "start");
    this.standIns = options.isTrial ? new StandIns(script) : undefined;
    this.blindSpots = new BlindSpots(script);
    this.last = start;
    this.now = start.at;
  }

  /** Takes the run's records, in order. Observations with one time were one burst, and had one pass. */
  take(record: JournalRecord): void {
    for (const pod of this.blindSpots.before(record, this.warden.node.pods.values())) {
      this.note(pod.uid, "Its progress may have been dropped here, so it is not taken for stalled.");
      this.warden.observe({ kind: "pod", uid: pod.uid, pod }, this.now);
    }
    if (!isObservation(record) && !isConclusion(record)) return;
    if (byStamp(record, this.script.start) < 0) {
      this.setScene(record);
      return;
    }
    if (this.firstView) this.observe(this.firstView, this.firstView.at);
    this.firstView = undefined;
    if (this.isPassDue && record.at !== this.now) this.pass();
    this.wakeUntil(record.at - (this.standIns ? 0 : TIMER_LAG_MS));
    this.last = record;
    this.now = Math.max(this.now, record.at);
    if (isConclusion(record)) this.pass();
    else if (this.isHeard(record)) this.observe(record, this.now);
    if (isAct(record)) this.followLiveAct(record.uid, record.seq);
  }

  /** Returns what these rules would hand to the next run. */
  finish(): Memory {
    if (this.isPassDue) this.pass();
    this.wakeUntil(this.script.last.at);
    for (const uid of this.options.outcome.parted.keys()) this.fold.apply({ kind: "gone", uid }, this.now);
    return this.fold.memory;
  }

  /** What came before a checkpoint is needed only for the pods that were still there. */
  private setScene(cue: Cue): void {
    const { start } = this.script;
    // A fresh view would make the rules forget what they remember of the pods that are yet to be shown.
    if (cue.kind === "view") this.firstView = cue;
    if (!isObservation(cue) || cue.kind === "action" || cue.kind === "view") return;
    if (cue.kind === "node" || Object.hasOwn(start.memory.pods, cue.uid)) this.observe(cue, cue.at);
  }

  private isHeard(cue: Cue & Observation): boolean {
    if (!("uid" in cue)) return true;
    if (this.options.outcome.parted.has(cue.uid)) return false;
    const { namespaces } = this.options.config;
    if (cue.kind === "pod") return namespaces.length === 0 || namespaces.includes(cue.pod.namespace);
    return cue.kind !== "action" || this.warden.node.pods.get(cue.uid)?.ending !== undefined;
  }

  private observe(observation: Observation, at: number): void {
    for (const shown of this.blindSpots.through(observation)) this.warden.observe(shown, at);
    this.fold.apply(observation, at);
    this.isPassDue = true;
  }

  private wakeUntil(until: number): void {
    for (;;) {
      const at = Math.max(this.now + 1, Math.min(this.warden.wakeAt, this.standIns?.nextAt ?? Infinity));
      if (at >= until) return;
      this.now = at;
      for (const { observation, assumption } of this.standIns?.take(at) ?? []) {
        this.note(observation.uid, `The recording lacks a reading that these rules ask for. Assumed: ${assumption}.`);
        this.observe(observation, at);
      }
      this.pass();
    }
  }

  private pass(): void {
    const { outcome } = this.options;
    this.isPassDue = false;
    const { conclusions, pods } = this.warden.pass(this.now);
    for (const state of pods) this.standIns?.review(state, this.last.seq, this.now);
    const heard = conclusions.filter(({ uid }) => uid === undefined || !outcome.parted.has(uid));
    for (const conclusion of heard) {
      this.fold.apply(conclusion, this.now);
      outcome.steps.push({ ...conclusion, time: this.time });
    }
    for (const conclusion of heard) {
      if (conclusion.kind !== "decided" || conclusion.decision.verdict !== "act") continue;
      const { uid, decision } = conclusion;
      if (this.script.actsNear(uid, decision.remedy, this.now)) continue;
      this.note(uid, `The live agent did not ${decision.remedy} the pod here. Assumed: it works, and the pod goes.`);
      this.observe(
        { kind: "action", uid, reason: decision.reason, remedy: decision.remedy, outcome: "done" },
        this.now,
      );
      this.part(uid, "ended-in-replay");
    }
  }

  private followLiveAct(uid: string, seq: number): void {
    const state = this.warden.node.pods.get(uid);
    if (!state || state.ending || !this.script.wentThrough(uid, seq)) return;
    this.note(uid, "The live agent ended the pod here, so the recording cannot show what would have become of it.");
    this.part(uid, "ended-live");
  }

  private part(uid: string, how: Parting): void {
    this.options.outcome.parted.set(uid, how);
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
