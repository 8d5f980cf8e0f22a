import type { Decision } from "../../proto/decision.ts";
import type { Finding } from "../../proto/findings.ts";
import { FINDING_ANNOTATION } from "../../proto/names.ts";
import type { PodReport } from "../../proto/report.ts";
import { Chore, type Next } from "../base/chore.ts";
import { SECOND } from "../base/clock.ts";
import { patchPod } from "../kube/call.ts";
import { findingsOf } from "../node/findings.ts";
import type { PodState } from "../node/pod-state.ts";
import { actOf } from "./ending.ts";
import { OurResult } from "./our-result.ts";
import { healed, type Part } from "./our-result-calls.ts";
import { type Outlet, sendBy, sequelOf, soonest, type Way } from "./outlet.ts";

type Channel = "task-result" | "annotation";

const NO_ANNOTATION = "annotation:none";

/** Keeps one pod's `PodReport` current: on our task result for Argo, and otherwise in the pod's annotation. */
export class PodRecord {
  readonly chore: Chore;
  private readonly result: OurResult | undefined;
  /** What each channel holds, as the journal's `reported` key. After a write with no answer, that is not known. */
  private readonly written: Record<Channel, string | undefined>;
  private cleared: Finding[] = [];
  private decision: Decision | undefined;
  private foundAt: number | undefined;

  constructor(
    private readonly outlet: Outlet,
    private readonly state: PodState,
    reported: readonly string[],
  ) {
    this.chore = new Chore(outlet, () => this.sync());
    this.result = state.pod.argo?.nodeId ? new OurResult(outlet, state) : undefined;
    const last = (channel: Channel): string | undefined => reported.findLast((key) => key.startsWith(`${channel}:`));
    // A crash can keep a write out of the journal, so the pod itself says whether it has an annotation.
    const annotation = last("annotation") === NO_ANNOTATION ? undefined : last("annotation");
    const isAnnotated = outlet.marksOf(state.pod.uid)?.hasFinding;
    this.written = { "task-result": last("task-result"), annotation: isAnnotated ? annotation : NO_ANNOTATION };
  }

  noteFound(): void {
    this.foundAt ??= this.outlet.clock.now();
  }

  noteCleared(finding: Finding): void {
    this.cleared = healed([...this.cleared, finding], []) ?? [];
    // A crash may have kept the finding's write out of the journal.
    this.written["task-result"] = undefined;
  }

  private async sync(): Promise<Next> {
    if (!this.result) return this.syncAnnotation(false);
    const next = await this.syncResult(this.result);
    // In a brief outage the annotation would fare no better.
    if (next === "retry" && !this.result.isBroken) return next;
    return soonest(next, await this.syncAnnotation(next === "done"));
  }

  private part(): Part {
    const { pod, ending, decision } = this.state;
    // A wait for a reading is over in a moment.
    if (decision?.verdict !== "wait" || decision.code !== "evidence") this.decision = decision;
    const act = actOf(this.state);
    const findings = findingsOf(this.state);
    const report: PodReport = {
      version: 1,
      node: this.outlet.node,
      pod: pod.name,
      uid: pod.uid,
      time: new Date(this.outlet.clock.wall()).toISOString(),
      reason: findings[0]?.reason,
      message: findings[0]?.message,
      findings,
      cleared: healed(this.cleared, findings),
      decision: act ?? this.decision,
      ended: act?.remedy,
    };
    return { report, evictedFor: ending?.remedy === "evict" ? ending.reason : undefined };
  }

  private async syncResult(result: OurResult): Promise<Next> {
    let key = keyOf("task-result", this.part());
    if (key === this.written["task-result"]) return "done";
    const next = await result.write(() => {
      const part = this.part();
      key = keyOf("task-result", part);
      return part;
    });
    if (next === "done") this.noteWritten("task-result", key);
    if (next === "retry") this.written["task-result"] = undefined;
    return next;
  }

  /** The annotation goes with the last finding, or when the task result has taken over. */
  private async syncAnnotation(isReplaced: boolean): Promise<Next> {
    const { pod } = this.state;
    const wanted = (): [key: string, text: string | null] => {
      const part = this.part();
      if (isReplaced || part.report.findings.length === 0) return [NO_ANNOTATION, null];
      return [keyOf("annotation", part), JSON.stringify({ ...part.report, cleared: undefined })];
    };
    let [key] = wanted();
    if (this.state.gone || key === this.written.annotation) return "done";
    const way: Way = { route: "annotation", namespace: pod.namespace, lane: "finding" };
    const reply = await sendBy(this.outlet, way, () => {
      const [current, text] = wanted();
      key = current;
      return this.state.gone ? undefined : patchPod(pod, { metadata: { annotations: { [FINDING_ANNOTATION]: text } } });
    });
    const next = sequelOf(this.outlet, way, reply);
    if (reply?.ok) this.noteWritten("annotation", key);
    if (next === "retry") this.written.annotation = undefined;
    return next;
  }

  private noteWritten(channel: Channel, key: string): void {
    const { record, metrics, clock } = this.outlet;
    this.written[channel] = key;
    record({ kind: "reported", uid: this.state.pod.uid, channel, key });
    if (this.foundAt !== undefined) metrics.lag.observe({ kind: "finding" }, (clock.now() - this.foundAt) / SECOND);
    this.foundAt = undefined;
  }
}

function keyOf(channel: Channel, { report, evictedFor }: Part): string {
  const { findings, decision, ended } = report;
  return `${channel}:${Bun.hash(JSON.stringify([findings, decision, ended, evictedFor])).toString(36)}`;
}
