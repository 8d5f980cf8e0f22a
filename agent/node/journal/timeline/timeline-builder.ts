import type { JournalRecord } from "../../../../proto/journal.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import type { PodName } from "../../../runs/selection.ts";
import { CHANNELS, describeChange, describeConclusion, describeFact, describeOutcome } from "./words.ts";

/** One line of a timeline. With no pod, it is about the node or the agent. */
export interface TimelineEntry {
  time: number;
  label: string;
  text: string;
  pod?: PodName;
  /** Set where the timelines of several nodes are merged. */
  node?: string;
  record: JournalRecord;
}

interface SeenPod {
  pod: PodName;
  snapshot?: PodSnapshot;
  /** The last line printed on each topic, so that it is not repeated. */
  said: Map<string, string>;
  run: number;
}

export function nameOf({ uid, name, namespace, owner, parent }: PodName): PodName {
  return { uid, name, namespace, owner, parent };
}

/** Turns journal records, given in order, into the lines of a timeline. */
export class TimelineBuilder {
  hasMetWanted = false;
  private readonly seenPods = new Map<string, SeenPod>();
  private readonly present = new Set<SeenPod>();
  /** The agent run of the last record, unless it has stopped cleanly. */
  private running: number | undefined;
  private stopped: number | undefined;
  private isWatching: boolean | undefined;

  /** `wanted` selects pods; the default is all. Lines about the node appear only while a selected pod is on it. */
  constructor(private readonly wanted?: (pod: PodName) => boolean) {}

  get pods(): PodName[] {
    return [...this.seenPods.values()].map(({ pod }) => pod);
  }

  entriesFor(record: JournalRecord): TimelineEntry[] {
    const { time, run } = record;
    const hasCrashed = this.running !== undefined && this.running !== run;
    if (record.kind === "stop") this.stopped = run;
    this.running = this.stopped === run ? undefined : run;
    if (!("uid" in record) || record.uid === undefined) {
      const text = this.ofNode(record, hasCrashed);
      const isRelevant = !this.wanted || this.present.size > 0;
      const label = "finding" in record ? record.kind : "agent";
      return [...(text && isRelevant ? [{ time, label, text, record }] : []), ...this.missed(record)];
    }
    const seen = this.seenPods.getOrInsertComputed(record.uid, (uid) => ({ pod: { uid }, said: new Map(), run }));
    if (record.kind === "pod") seen.pod = nameOf(record.pod);
    if (this.wanted && !this.wanted(seen.pod)) return [];
    this.hasMetWanted = true;
    const text = this.ofPod(record, seen);
    return text ? [{ time, label: labelOf(record), text, pod: seen.pod, record }] : [];
  }

  private ofNode(record: JournalRecord, hasCrashed: boolean): string {
    const { isWatching } = this;
    if (record.kind === "start" || record.kind === "stop") {
      this.isWatching = undefined;
      if (record.kind === "stop") return "stopped";
      const how = `${record.dryRun ? ", as a dry run" : ""}${hasCrashed ? "; the run before it was killed or crashed" : ""}`;
      return `stepwarden ${record.agentVersion} started on ${record.node}${how}`;
    }
    if (record.kind === "view") {
      this.isWatching = record.fresh;
      if (record.fresh === (isWatching ?? true)) return "";
      return record.fresh ? "watches the API server again" : "cannot watch the API server";
    }
    return "finding" in record ? describeConclusion(record) : "";
  }

  /** Finds the pods removed while the agent was down. Each run lists every pod before its first fresh view. */
  private missed(record: JournalRecord): TimelineEntry[] {
    if (record.kind !== "view" || !record.fresh) return [];
    const absent = [...this.present].filter(({ run }) => run !== record.run);
    for (const seen of absent) this.present.delete(seen);
    const text = "the pod was removed while the agent was down";
    return absent.map(({ pod }) => ({ time: record.time, label: "gone", text, pod, record }));
  }

  private ofPod(record: JournalRecord, seen: SeenPod): string {
    const { said, snapshot } = seen;
    const ifNew = (topic: string, text: string, gist: string = text): string => {
      const isNew = said.get(topic) !== gist;
      said.set(topic, gist);
      return isNew ? text : "";
    };
    switch (record.kind) {
      case "pod":
        seen.snapshot = record.pod;
        seen.run = record.run;
        this.present.add(seen);
        return describeChange(record.pod, snapshot);
      case "gone":
        this.present.delete(seen);
        seen.snapshot = undefined;
        return "the pod was removed";
      case "fact":
        return ifNew(record.name, describeFact(record), record.name === "progress" ? tenthOf(record.value) : undefined);
      case "action":
        return describeOutcome(record.remedy, record.outcome);
      case "reported":
        return ifNew(record.channel, CHANNELS[record.channel]);
      case "found":
      case "revised":
      case "cleared":
      case "decided":
        for (const channel of Object.keys(CHANNELS)) said.delete(channel);
        return describeConclusion(record);
      default:
        return "";
    }
  }
}

function labelOf(record: JournalRecord): string {
  if (record.kind === "fact") return record.name === "progress" ? "progress" : "read";
  const isWake = record.kind === "reported" && record.channel === "wake";
  return record.kind === "action" || isWake ? "acted" : record.kind;
}

function tenthOf(progress: string): string {
  const [done = 0, total = 1] = progress.split("/").map(Number);
  return String(Math.floor((10 * done) / total));
}
