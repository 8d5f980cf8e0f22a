import type { Decision } from "../../../proto/decision.ts";
import type { Checkpoint, Conclusion, Entry, PodCheckpoint } from "../../../proto/journal.ts";
import type { Observation } from "../../../proto/observation.ts";
import { engineOf } from "../../engines/catalog.ts";
import { forgetEviction, noteEnd, noteEviction, renewIfFailed } from "../core/budgets.ts";
import { findingKey } from "../core/pod-state.ts";
import { withheldAfter } from "../core/resize-record.ts";

const MAX_REPORTED = 64;

export function emptyCheckpoint(): Checkpoint {
  return { evictions: {}, ends: [], pods: {} };
}

/** Keeps a checkpoint current with the entries that follow it. */
export class CheckpointBuilder {
  readonly current: Checkpoint;
  /** The last run's pods that this run has not seen yet. */
  private readonly unseen: Set<string>;
  /** Attempts to end a pod that have no outcome yet. The pod may go before its outcome comes. */
  private readonly underWay = new Map<string, { step?: string; at: number; earlier: PodCheckpoint["ending"] }>();

  constructor(checkpoint: Checkpoint, from: "start" | "checkpoint") {
    this.current = structuredClone(checkpoint);
    this.unseen = new Set(from === "start" ? Object.keys(checkpoint.pods) : []);
  }

  apply(entry: Entry, at: number): void {
    const { pods } = this.current;
    const pod = "uid" in entry && entry.uid !== undefined ? pods[entry.uid] : undefined;
    const withheld = withheldAfter(entry, pod?.withheld);
    if (pod && withheld) pod.withheld = withheld;
    switch (entry.kind) {
      case "pod":
        if (pod) pod.step = entry.pod.step;
        else pods[entry.uid] = { step: entry.pod.step, findings: [], reported: [] };
        this.unseen.delete(entry.uid);
        renewIfFailed(this.current, entry.pod, engineOf(entry.pod));
        break;
      case "gone":
        delete pods[entry.uid];
        break;
      case "view":
        if (entry.fresh) this.dropUnseen();
        break;
      case "fact":
        if (pod && entry.name === "progress") pod.progress = entry.value;
        if (pod && entry.name === "oomKills") pod.oomKills = structuredClone(entry.value);
        if (pod && entry.name === "usageSoFar") pod.usageSoFar = entry.value;
        if (pod && entry.name === "disk" && !pod.hasReportedUsage) pod.disk = entry.value;
        if (pod && entry.name === "resizes") pod.resizes = entry.value;
        break;
      case "found":
      case "revised":
      case "cleared":
        if (pod) noteFinding(pod, entry);
        else if (entry.uid === undefined)
          this.current.nodeFinding = entry.kind === "cleared" ? undefined : entry.finding;
        break;
      case "decided":
        if (pod) this.decide(entry.uid, pod, entry.decision, at);
        break;
      case "action":
        this.settle(entry, pod, at);
        break;
      case "reported":
        if (pod && entry.channel === "usage") noteUsageReported(pod);
        // A wake is no report of a finding, and its annotation keeps the count.
        else if (pod && entry.channel !== "wake")
          pod.reported = [...pod.reported.filter((key) => key !== entry.key), entry.key].slice(-MAX_REPORTED);
    }
  }

  private dropUnseen(): void {
    for (const uid of this.unseen) delete this.current.pods[uid];
    this.unseen.clear();
  }

  /** The decision counts against the budgets at once, since the agent may die before it records the outcome. */
  private decide(uid: string, pod: PodCheckpoint, decision: Decision, at: number): void {
    pod.decision = decision;
    if (decision.verdict !== "act") return;
    this.underWay.set(uid, { step: pod.step, at, earlier: pod.ending });
    pod.ending = { reason: decision.reason, remedy: decision.remedy, done: false };
    noteEnd(this.current, at);
    if (decision.remedy === "evict" && pod.step !== undefined) noteEviction(this.current, pod.step, uid);
  }

  private settle(action: Extract<Observation, { kind: "action" }>, pod: PodCheckpoint | undefined, at: number): void {
    const { uid, reason, remedy, outcome } = action;
    const attempt = this.underWay.get(uid);
    this.underWay.delete(uid);
    const spent = attempt ? this.current.ends.indexOf(attempt.at) : -1;
    if (spent >= 0) this.current.ends.splice(spent, 1);
    const step = pod?.step ?? attempt?.step;
    if (outcome === "done" || outcome === "unsure") {
      // Normally the decision has counted this already, but its record may be damaged.
      if (remedy === "evict" && step !== undefined) noteEviction(this.current, step, uid);
      if (action.resetsBudget && step !== undefined) delete this.current.evictions[step];
      if (attempt) noteEnd(this.current, at);
      if (pod) pod.ending = { reason, remedy, done: outcome === "done" };
      return;
    }
    // This attempt may have failed because an earlier, unanswered one had succeeded.
    if (pod) pod.ending = attempt?.earlier;
    if (step !== undefined && attempt?.earlier?.remedy !== "evict") forgetEviction(this.current, step, uid);
  }
}

/** A node can keep thousands of finished pods. Only a finding's words still need the figures. */
function noteUsageReported(pod: PodCheckpoint): void {
  pod.hasReportedUsage = true;
  if (pod.findings.length > 0) return;
  pod.usageSoFar = undefined;
  delete pod.disk;
}

function noteFinding(pod: PodCheckpoint, { kind, finding }: Exclude<Conclusion, { kind: "decided" }>): void {
  pod.findings = pod.findings.filter((standing) => findingKey(standing) !== findingKey(finding));
  if (kind !== "cleared") pod.findings.push(finding);
  // When a finding clears, the core drops its decision without a record of that.
  const stands = pod.findings.some((standing) => standing.reason === pod.decision?.reason);
  if (!stands && !pod.ending) pod.decision = undefined;
}
