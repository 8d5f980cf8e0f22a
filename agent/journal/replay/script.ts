import type { Conclusion, JournalRecord, Stamp } from "../../../proto/journal.ts";
import type { FactObservation, Observation } from "../../../proto/observation.ts";
import { SECOND } from "../../base/clock.ts";

const OBSERVATIONS = new Set(["pod", "gone", "fact", "action", "view", "node"]);
const CONCLUSIONS = new Set(["found", "revised", "cleared", "decided"]);

/** What the live agent did this close to a moment, it did at that moment: its timers ring late, and its reads take time. */
const NEAR_MS = 2 * SECOND;

export type Cue = Stamp & (Observation | Conclusion);

export function isObservation(record: JournalRecord): record is Stamp & Observation {
  return OBSERVATIONS.has(record.kind);
}

export function isConclusion(record: JournalRecord): record is Stamp & Conclusion {
  return CONCLUSIONS.has(record.kind);
}

/** One run's observations and conclusions, and answers about what lies ahead in them. */
export class Script {
  readonly cues: Cue[];
  private readonly byPod: Map<string | undefined, Cue[]>;

  constructor(records: JournalRecord[]) {
    this.cues = records.filter((record) => isObservation(record) || isConclusion(record));
    const ofInterest = this.cues.filter((cue) => cue.kind !== "fact" || cue.name !== "progress");
    this.byPod = Map.groupBy(ofInterest, (cue) => ("uid" in cue ? cue.uid : undefined));
  }

  /** The first reading of a fact after a record, if there is one. */
  nextReading(uid: string, name: string, seq: number): (Stamp & FactObservation) | undefined {
    return this.after(uid, seq)
      .filter((cue) => cue.kind === "fact")
      .find((cue) => cue.name === name);
  }

  readsSoon(uid: string, name: string, seq: number, now: number): boolean {
    return (this.nextReading(uid, name, seq)?.at ?? Infinity) - now <= NEAR_MS;
  }

  /** Whether the live agent, too, set about this remedy at about this time. */
  actsNear(uid: string, remedy: string, now: number): boolean {
    return (this.byPod.get(uid) ?? []).some(
      (cue) => isAct(cue) && cue.decision.remedy === remedy && Math.abs(cue.at - now) <= NEAR_MS,
    );
  }

  /** Whether the attempt that began with this record may have ended the pod. */
  wentThrough(uid: string, seq: number): boolean {
    const outcome = this.after(uid, seq).find((cue) => cue.kind === "action")?.outcome ?? "unsure";
    return outcome === "done" || outcome === "unsure";
  }

  private after(uid: string, seq: number): Cue[] {
    return (this.byPod.get(uid) ?? []).filter((cue) => cue.seq > seq);
  }
}

export function isAct<T extends Conclusion | Cue>(cue: T): cue is T & { uid: string; decision: { remedy: string } } {
  return cue.kind === "decided" && cue.decision.verdict === "act";
}
