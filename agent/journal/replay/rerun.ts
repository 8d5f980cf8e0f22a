import type { Config } from "../../../proto/config.ts";
import type { Conclusion, JournalRecord, Memory } from "../../../proto/journal.ts";
import type { Observation } from "../../../proto/observation.ts";
import { SECOND } from "../../base/clock.ts";
import { Warden } from "../../warden/warden.ts";
import { Fold } from "../fold.ts";
import type { StartRecord } from "../order.ts";
import { type Cue, isAct, isConclusion, isObservation, Script } from "./script.ts";
import { StandIns } from "./stand-ins.ts";

/** A live timer rings a little late. A record that follows this soon shows when it did. */
const TIMER_LAG_MS = SECOND;

/** Where a replay's findings go. It lasts from run to run. */
export interface Audience {
  conclude(conclusion: Conclusion, time: number): void;
  note(uid: string, time: number, text: string): void;
  /** The pods of which the recording can say no more: one side has ended them, and the other has not. */
  parted: Map<string, "ended-in-replay" | "ended-live">;
}

export interface RerunOptions {
  start: StartRecord;
  config: Config;
  memory: Memory;
  audience: Audience;
}

/** Drives the real rules through one run of the agent. */
export class Rerun {
  /** What these rules would hand to the next run. */
  readonly fold: Fold;
  private readonly warden: Warden;
  private readonly script: Script;
  /** Only under another configuration. Under its own, a read that the recording lacks is one that failed. */
  private readonly standIns: StandIns | undefined;
  private last: JournalRecord;
  private now: number;

  constructor(
    private readonly records: JournalRecord[],
    private readonly options: RerunOptions,
  ) {
    const { start, config, memory } = options;
    this.warden = new Warden(config, start.dryRun, memory, start.at);
    this.fold = new Fold(memory, "start");
    this.script = new Script(records);
    this.standIns = Bun.deepEquals(config, start.config) ? undefined : new StandIns(this.script);
    this.last = start;
    this.now = start.at;
  }

  play(): void {
    const { start, audience } = this.options;
    const cues = this.script.cues.filter((cue) => cue.seq > start.seq);
    if (start.kind === "checkpoint") this.setScene();
    for (const [index, cue] of cues.entries()) {
      this.wakeUntil(cue.at - (this.standIns ? 0 : TIMER_LAG_MS));
      this.last = cue;
      this.now = Math.max(this.now, cue.at);
      if (isObservation(cue) && this.isHeard(cue)) this.observe(cue, this.now);
      const next = cues[index + 1];
      if (!next || next.at !== cue.at || isConclusion(cue) || isConclusion(next)) this.pass();
      if (isAct(cue)) this.followLiveAct(cue.uid, cue.seq);
    }
    this.wakeUntil(this.records.at(-1)?.at ?? this.now);
    for (const uid of audience.parted.keys()) this.fold.apply({ kind: "gone", uid }, this.now);
  }

  /** What came before a checkpoint is needed only for the pods that were still there. */
  private setScene(): void {
    const { start } = this.options;
    for (const cue of this.script.cues) {
      if (cue.seq > start.seq || !isObservation(cue) || cue.kind === "action" || cue.kind === "view") continue;
      if (cue.kind === "node" || Object.hasOwn(start.memory.pods, cue.uid)) this.observe(cue, cue.at);
    }
    const view = this.script.cues.filter((cue) => cue.kind === "view").findLast((cue) => cue.seq <= start.seq);
    if (view) this.observe(view, view.at);
    this.pass();
  }

  private isHeard(cue: Cue & Observation): boolean {
    if (!("uid" in cue)) return true;
    if (this.options.audience.parted.has(cue.uid)) return false;
    const { namespaces } = this.options.config;
    if (cue.kind === "pod") return namespaces.length === 0 || namespaces.includes(cue.pod.namespace);
    return cue.kind !== "action" || this.warden.node.pods.get(cue.uid)?.ending !== undefined;
  }

  private observe(observation: Observation, at: number): void {
    this.warden.observe(observation, at);
    this.fold.apply(observation, at);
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
    const { audience } = this.options;
    const { conclusions, pods } = this.warden.pass(this.now);
    for (const state of pods) this.standIns?.review(state, this.last.seq, this.now);
    const heard = conclusions.filter(({ uid }) => uid === undefined || !audience.parted.has(uid));
    for (const conclusion of heard) {
      this.fold.apply(conclusion, this.now);
      audience.conclude(conclusion, this.time);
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

  private part(uid: string, how: "ended-in-replay" | "ended-live"): void {
    this.options.audience.parted.set(uid, how);
    this.observe({ kind: "gone", uid }, this.now);
    this.pass();
  }

  private note(uid: string, text: string): void {
    this.options.audience.note(uid, this.time, text);
  }

  private get time(): number {
    return this.last.time + this.now - this.last.at;
  }
}
