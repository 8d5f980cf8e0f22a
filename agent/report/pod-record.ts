import type { Decision } from "../../proto/decision.ts";
import type { Finding } from "../../proto/findings.ts";
import { FINDING_ANNOTATION } from "../../proto/names.ts";
import type { PodReport } from "../../proto/report.ts";
import { Chore, type Next } from "../base/chore.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { type Call, patchPod } from "../kube/call.ts";
import { isTransient, type Reply } from "../kube/reply.ts";
import { getOurTaskResult, isOurs, type TaskResult } from "../kube/task-results.ts";
import { findingsOf } from "../node/findings.ts";
import type { PodState } from "../node/pod-state.ts";
import { createOurResult, healed, type Part, patchOurResult } from "./our-result.ts";
import { type Outlet, sendBy, sequelOf, soonest, type Way } from "./outlet.ts";

type Channel = "task-result" | "annotation";

const NO_ANNOTATION = "annotation:none";

/** Keeps one pod's `PodReport` current: on our task result for Argo, and otherwise in the pod's annotation. */
export class PodRecord {
  readonly chore: Chore;
  /** What each channel holds, as the journal's `reported` key. */
  private readonly written: Partial<Record<Channel, string>> = {};
  private cleared: Finding[] = [];
  private decision: Decision | undefined;
  private result: TaskResult | undefined;
  private foundAt: number | undefined;
  private serverErrors = 0;

  constructor(
    private readonly outlet: Outlet,
    private readonly state: PodState,
    reported: readonly string[],
  ) {
    this.chore = new Chore(outlet.clock, () => this.sync());
    for (const channel of ["task-result", "annotation"] as const) {
      this.written[channel] = reported.findLast((key) => key.startsWith(`${channel}:`));
    }
  }

  noteFound(): void {
    this.foundAt ??= this.outlet.clock.now();
  }

  noteCleared(finding: Finding): void {
    this.cleared = healed([...this.cleared, finding], []) ?? [];
  }

  private async sync(): Promise<Next> {
    const next = this.state.pod.argo?.nodeId ? await this.syncResult() : undefined;
    // In a brief outage the annotation would fare no better.
    if (next === "retry" && this.serverErrors < 3) return next;
    return soonest(next ?? "done", await this.syncAnnotation(next === "done"));
  }

  private part(): Part {
    const { pod, ending, decision } = this.state;
    // A wait for a reading is over in a moment.
    if (decision?.verdict !== "wait" || decision.code !== "evidence") this.decision = decision;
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
      decision: this.decision,
      ended: ending?.status === "done" ? ending.remedy : undefined,
    };
    return { report, evictedFor: ending?.remedy === "evict" ? ending.reason : undefined };
  }

  private async syncResult(): Promise<Next> {
    const { pod } = this.state;
    let key = keyOf("task-result", this.part());
    if (key === this.written["task-result"]) return "done";
    const way: Way = { route: "our-result", namespace: pod.namespace, lane: "finding" };
    const send = (prepare: () => Call): Promise<Reply<TaskResult> | undefined> => sendBy(this.outlet, way, prepare);
    const write = (): Call => {
      const part = this.part();
      key = keyOf("task-result", part);
      return this.result ? patchOurResult(pod, part, this.result) : createOurResult(pod, part);
    };
    let reply = await send(write);
    if (reply?.status === 409 && !this.result) {
      reply = await send(() => getOurTaskResult(pod));
      this.result = reply?.ok && isOurs(reply.body, pod) ? reply.body : undefined;
      if (this.result) reply = await send(write);
    } else if (reply?.ok) {
      this.result = reply.body;
    }
    if (reply?.ok && this.result) {
      this.result = reply.body;
      this.serverErrors = 0;
      this.noteWritten("task-result", key);
      return "done";
    }
    if (reply?.ok === false && isTransient(reply)) {
      this.serverErrors += Number(reply.status >= 500);
      return "retry";
    }
    const hadResult = this.result !== undefined;
    this.result = undefined;
    // It has gone with its Workflow.
    if (hadResult && reply?.status === 404 && this.state.gone) return "done";
    return (
      this.outlet.denials.until(way.route, pod.namespace) ?? this.outlet.clock.now() + (hadResult ? SECOND : MINUTE)
    );
  }

  /** The annotation goes with the last finding, or when the task result has taken over. */
  private async syncAnnotation(isReplaced: boolean): Promise<Next> {
    const { pod } = this.state;
    const wanted = (): [key: string, text: string | null] => {
      const part = this.part();
      if (isReplaced || part.report.findings.length === 0) return [NO_ANNOTATION, null];
      return [keyOf("annotation", part), JSON.stringify({ ...part.report, cleared: undefined })];
    };
    const held = this.written.annotation ?? (this.outlet.marksOf(pod.uid)?.hasFinding ? undefined : NO_ANNOTATION);
    let [key] = wanted();
    if (this.state.gone || key === held) return "done";
    const way: Way = { route: "annotation", namespace: pod.namespace, lane: "finding" };
    const reply = await sendBy(this.outlet, way, () => {
      const [current, text] = wanted();
      key = current;
      return patchPod(pod, { metadata: { annotations: { [FINDING_ANNOTATION]: text } } });
    });
    if (reply?.ok) this.noteWritten("annotation", key);
    return sequelOf(this.outlet, way, reply);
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
