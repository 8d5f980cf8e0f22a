import type { StoredFinding } from "../../../../proto/findings.ts";
import type { Conclusion, Entry, JournalRecord, Stamp } from "../../../../proto/journal.ts";
import type { FactObservation, Observation } from "../../../../proto/observation.ts";
import { SECOND } from "../../../base/clock.ts";
import { ruleOf } from "../../../engines/catalog.ts";
import { FACTS } from "../../catalog.ts";
import { isStart, type StartRecord } from "../order.ts";

const OBSERVATIONS = new Set(["pod", "gone", "fact", "action", "view", "node"]);
const CONCLUSIONS = new Set(["found", "revised", "cleared", "decided"]);

/** Live and replayed times this close count as the same, since live timers fire late and reads take time. */
export const NEAR_MS = 2 * SECOND;

export type ReplayRecord = Stamp & (Observation | Conclusion);

type Reading = Pick<Stamp & FactObservation, "seq" | "at" | "value">;

export function isObservation(record: JournalRecord): record is Stamp & Observation {
  return OBSERVATIONS.has(record.kind);
}

export function isConclusion(record: JournalRecord): record is Stamp & Conclusion {
  return CONCLUSIONS.has(record.kind);
}

export function isAct(record: JournalRecord): record is ReplayRecord & { uid: string; decision: { remedy: string } } {
  return record.kind === "decided" && record.decision.verdict === "act";
}

/** A checkpoint has the stamp of the record before it. */
export function missingBetween(before: JournalRecord, record: JournalRecord): number {
  return record.seq - before.seq - (isStart(record) ? 0 : 1);
}

/** What a replay must know of a run beforehand: its bounds, and what the live agent read and did when. */
export class AgentLifetime {
  last: JournalRecord;
  /** How many records between `start` and `last` have been dropped or lost. */
  missing = 0;
  /** By pod. These keep only the fields that are needed, since a full journal has some 100,000 such records. */
  private readonly acts = new Map<string, { at: number; remedy: string }[]>();
  private readonly outcomes = new Map<string, { seq: number; outcome: string }[]>();
  /** By `uid/fact`. */
  private readonly readings = new Map<string, Reading[]>();
  private readonly lastReadings = new Map<string, number>();
  /** By pod, the spans of records in which the live agent found its progress stalled. */
  private readonly stalls = new Map<string, { fromSeq: number; toSeq: number }[]>();

  constructor(readonly start: StartRecord) {
    this.last = start;
    for (const [uid, { findings }] of Object.entries(start.memory.pods)) {
      if (findings.some(isStall)) this.stalls.set(uid, [{ fromSeq: -1, toSeq: Infinity }]);
    }
  }

  /** Takes the records after `start`, in order. */
  add(record: JournalRecord): void {
    this.missing += missingBetween(this.last, record);
    this.last = record;
    this.noteStall(record);
    const { seq, at } = record;
    if (isAct(record)) this.acts.getOrInsert(record.uid, []).push({ at, remedy: record.decision.remedy });
    if (record.kind === "action") this.outcomes.getOrInsert(record.uid, []).push({ seq, outcome: record.outcome });
    // Readings are kept for `AssumedFacts`. The facts that change often are pushed by a watch, and never assumed.
    if (record.kind !== "fact" || !FACTS[record.name]?.assumed) return;
    this.readings.getOrInsert(`${record.uid}/${record.name}`, []).push({ seq, at, value: record.value });
  }

  /** The first reading of a fact after a record, if there is one. */
  nextReading(uid: string, name: string, seq: number): Reading | undefined {
    return this.readings.get(`${uid}/${name}`)?.find((one) => one.seq > seq);
  }

  readsSoon(uid: string, name: string, seq: number, now: number): boolean {
    return (this.nextReading(uid, name, seq)?.at ?? Infinity) - now <= NEAR_MS;
  }

  /** Whether the live agent also decided on this remedy at about this time. */
  actsNear(uid: string, remedy: string, now: number): boolean {
    return !!this.acts.get(uid)?.some((act) => act.remedy === remedy && Math.abs(act.at - now) <= NEAR_MS);
  }

  /** Whether the attempt that began with this record may have ended the pod. */
  wentThrough(uid: string, seq: number): boolean {
    const outcome = this.outcomes.get(uid)?.find((one) => one.seq > seq)?.outcome ?? "unsure";
    return outcome === "done" || outcome === "unsure";
  }

  /** Whether the live agent's findings show that the pod's progress did not change just after this record. */
  stoodStill(uid: string, seq: number): boolean {
    return (this.stalls.get(uid) ?? []).some(({ fromSeq, toSeq }) => fromSeq <= seq && seq < toSeq);
  }

  /** The reading before a finding is kept as long as the finding is. */
  private noteStall(record: JournalRecord): void {
    if (record.kind === "fact" && isProgress(record)) this.lastReadings.set(record.uid, record.seq);
    if ((record.kind !== "found" && record.kind !== "cleared") || !record.uid || !isStall(record.finding)) return;
    const stalls = this.stalls.getOrInsert(record.uid, []);
    for (const stall of stalls) stall.toSeq = Math.min(stall.toSeq, record.seq);
    if (record.kind === "found") stalls.push({ fromSeq: this.lastReadings.get(record.uid) ?? -1, toSeq: Infinity });
  }
}

function isStall({ reason }: StoredFinding): boolean {
  return !!ruleOf(reason)?.findsStall;
}

/** Whether it is a reading that shows the pod's progress to have changed. */
export function isProgress(entry: Entry): boolean {
  return entry.kind === "fact" && ["progress", "progressLineAgeMs", "progressLogAgeMs"].includes(entry.name);
}
