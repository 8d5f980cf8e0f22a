import type { Decision } from "../../../proto/decision.ts";
import type { StoredFinding } from "../../../proto/findings.ts";
import { FINDING_ANNOTATION } from "../../../proto/names.ts";
import type { PodReport } from "../../../proto/report.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { SECOND } from "../../base/clock.ts";
import { type Next, Reconciler } from "../../base/reconciler.ts";
import { patchPod } from "../../kube/call.ts";
import { isLive } from "../../model/pod.ts";
import { actOf } from "../core/ending.ts";
import { clearedOf, findingsOf } from "../core/findings.ts";
import type { PodState } from "../core/pod-state.ts";
import { nextAttempt, type SinkContext, sendByRoute, soonest, type WriteOptions } from "./context.ts";
import { ANNOTATION_ROUTE } from "./denials.ts";
import type { ReportStore, StoredReport } from "./stores.ts";

type Channel = "task-result" | "annotation";

const NO_ANNOTATION = "annotation:none";
/** However many findings a pod has, its report gets this many writes at once, and then one in each interval. */
const WRITE_BURST = 4;
const WRITE_INTERVAL_MS = 15 * SECOND;

/** Keeps one pod's `PodReport` current: in its engine's store if it has one, and otherwise in the pod's annotation. */
export class ReportWriter {
  readonly reconciler: Reconciler;
  private readonly store: ReportStore | undefined;
  /** What each channel holds, as the journal's `reported` key. After a write with no answer, that is not known. */
  private readonly written: Record<Channel, string | undefined>;
  private cleared: StoredFinding[] = [];
  private replaced: StoredFinding[] = [];
  private decision: Decision | undefined;
  private foundAt: number | undefined;
  /** When the allowance of writes will be full again. */
  private refilledAt = -Infinity;

  constructor(
    private readonly sinks: SinkContext,
    private readonly state: PodState,
    reported: readonly string[],
  ) {
    this.reconciler = new Reconciler(sinks, () => this.sync());
    this.store = sinks.destinationsOf(state.pod).reportStore?.(sinks, state);
    const last = (channel: Channel): string | undefined => reported.findLast((key) => key.startsWith(`${channel}:`));
    // A crash can keep a write out of the journal, so the pod itself says whether it has an annotation.
    const annotation = last("annotation") === NO_ANNOTATION ? undefined : last("annotation");
    const isAnnotated = sinks.writtenFieldsOf(state.pod.uid)?.hasFinding;
    this.written = { "task-result": last("task-result"), annotation: isAnnotated ? annotation : NO_ANNOTATION };
  }

  noteFound(): void {
    this.foundAt ??= this.sinks.clock.now();
  }

  noteCleared(finding: StoredFinding, isReplaced: boolean = false): void {
    this.cleared = clearedOf([...this.cleared, finding], isReplaced ? [finding] : []) ?? [];
    this.replaced = clearedOf([...this.replaced, finding], isReplaced ? [] : [finding]) ?? [];
    // A crash may have kept the finding's write out of the journal.
    this.written["task-result"] = undefined;
  }

  private async sync(): Promise<Next> {
    const { pod, ending, gone } = this.state;
    const allowedAt = this.refilledAt - (WRITE_BURST - 1) * WRITE_INTERVAL_MS;
    // The report must be written before the agent ends the pod, and before the pod is deleted.
    if (!ending && !gone && isLive(pod) && this.sinks.clock.now() < allowedAt) return allowedAt;
    if (!this.store) return this.syncAnnotation(false);
    const next = await this.syncStore(this.store);
    // In a brief outage the annotation would fare no better.
    if (next === "retry" && !this.store.isBroken) return next;
    return soonest(next, await this.syncAnnotation(next === "done"));
  }

  private stored(): StoredReport {
    const { pod, ending, decision } = this.state;
    // A wait for a reading lasts only a moment, and is not worth a write.
    if (decision?.verdict !== "wait" || decision.code !== "evidence") this.decision = decision;
    const act = actOf(this.state);
    const findings = findingsOf(this.state);
    const report: PodReport = {
      ...emptyReport(this.sinks, pod),
      reason: findings[0]?.reason,
      message: findings[0]?.message,
      findings,
      cleared: clearedOf(this.cleared, findings),
      decision: act ?? this.decision,
      ended: act?.remedy,
    };
    return { report, replaced: this.replaced, evictedFor: ending?.remedy === "evict" ? ending.reason : undefined };
  }

  private async syncStore(store: ReportStore): Promise<Next> {
    let key = keyOf("task-result", this.stored());
    if (key === this.written["task-result"]) return "done";
    const next = await store.write(() => {
      const stored = this.stored();
      key = keyOf("task-result", stored);
      return stored;
    });
    if (next === "done") this.noteWritten("task-result", key);
    if (next === "retry") this.written["task-result"] = undefined;
    return next;
  }

  /** The annotation is removed when the last finding clears, or when the store has the report. */
  private async syncAnnotation(isReplaced: boolean): Promise<Next> {
    const { pod } = this.state;
    const wanted = (): [key: string, text: string | null] => {
      const stored = this.stored();
      if (isReplaced || stored.report.findings.length === 0) return [NO_ANNOTATION, null];
      return [keyOf("annotation", stored), JSON.stringify({ ...stored.report, cleared: undefined })];
    };
    let [key] = wanted();
    if (this.state.gone || key === this.written.annotation) return "done";
    const options: WriteOptions = { route: ANNOTATION_ROUTE, namespace: pod.namespace, priority: "finding" };
    const reply = await sendByRoute(this.sinks, options, () => {
      const [current, text] = wanted();
      key = current;
      return this.state.gone ? undefined : patchPod(pod, { metadata: { annotations: { [FINDING_ANNOTATION]: text } } });
    });
    const next = nextAttempt(this.sinks, options, reply);
    if (reply?.ok) this.noteWritten("annotation", key);
    if (next === "retry") this.written.annotation = undefined;
    return next;
  }

  private noteWritten(channel: Channel, key: string): void {
    const { record, metrics, clock } = this.sinks;
    this.written[channel] = key;
    this.refilledAt = Math.max(this.refilledAt, clock.now()) + WRITE_INTERVAL_MS;
    record({ kind: "reported", uid: this.state.pod.uid, channel, key });
    if (this.foundAt !== undefined) metrics.lag.observe({ kind: "finding" }, (clock.now() - this.foundAt) / SECOND);
    this.foundAt = undefined;
  }
}

export function emptyReport({ node, clock }: SinkContext, { name, uid }: PodSnapshot): PodReport {
  return { version: 1, node, pod: name, uid, time: new Date(clock.wall()).toISOString(), findings: [] };
}

function keyOf(channel: Channel, { report, evictedFor }: StoredReport): string {
  const { findings, decision, ended } = report;
  return `${channel}:${Bun.hash(JSON.stringify([findings, decision, ended, evictedFor])).toString(36)}`;
}
