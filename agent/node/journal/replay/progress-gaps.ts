import type { JournalRecord } from "../../../../proto/journal.ts";
import type { Observation } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import type { PodState } from "../../core/pod-state.ts";
import { byStamp } from "../order.ts";
import { type AgentLifetime, isProgress, missingBetween } from "./agent-lifetime.ts";

/**
 * Progress is the first thing that a journal drops, and a step whose progress is missing looks stalled. Such a pod is
 * shown to the rules without its stall limit, from the hole until its next reading.
 */
export class ProgressGaps {
  /** By UID, the snapshot as it was recorded. */
  private readonly hidden = new Map<string, PodSnapshot>();
  private last: JournalRecord;

  constructor(private readonly run: AgentLifetime) {
    this.last = run.start;
  }

  /** Takes every record. Returns the snapshots that must replace those that the rules have, before time moves on. */
  before(record: JournalRecord, pods: Iterable<PodState>): PodSnapshot[] {
    const { last, run } = this;
    if (byStamp(record, last) <= 0) return [];
    this.last = record;
    const isUnknown = missingBetween(last, record) > 0 || (last === run.start && last.kind === "checkpoint");
    if (!isUnknown) return [];
    return [...pods]
      .filter(({ pod, gone }) => pod.stallAfterMs !== undefined && !gone && !run.stoodStill(pod.uid, last.seq))
      .map(({ pod }) => this.hide(pod));
  }

  /** What the rules are told for this observation. */
  through(observation: Observation): Observation[] {
    const pod = "uid" in observation ? this.hidden.get(observation.uid) : undefined;
    if (!pod) return [observation];
    if (observation.kind === "pod") return [{ ...observation, pod: this.hide(observation.pod) }];
    const isReading = isProgress(observation);
    if (isReading || observation.kind === "gone") this.hidden.delete(pod.uid);
    return isReading ? [{ kind: "pod", uid: pod.uid, pod }, observation] : [observation];
  }

  private hide(pod: PodSnapshot): PodSnapshot {
    this.hidden.set(pod.uid, pod);
    return { ...pod, stallAfterMs: undefined };
  }
}
