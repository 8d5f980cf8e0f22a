import { SECOND } from "../../base/clock.ts";
import { type Next, Reconciler } from "../../base/reconciler.ts";
import type { PodState } from "../../core/pod-state.ts";
import { ExecutorTaskResult } from "../../engines/argo/api/executor-task-result.ts";
import { isTransient } from "../../kube/reply.ts";
import { type SinkContext, soonest } from "../context.ts";
import { ProgressAnnotation } from "./progress-annotation.ts";

/** Sends one pod's progress. The file is read only when the pod's turn has come. */
export class ProgressSender {
  readonly reconciler: Reconciler;
  private readonly result: ExecutorTaskResult | undefined;
  private readonly annotation: ProgressAnnotation;
  private isUnread = false;
  private changedAt: number | undefined;
  /** Also the pod's rank: the one that has waited longest goes first, so busy pods do not hold up a quiet one. */
  private sentAt = -Infinity;

  constructor(
    private readonly sinks: SinkContext,
    private readonly state: PodState,
    private readonly file: { read(): void; intervalMs(): number },
    public value: string | undefined,
  ) {
    this.reconciler = new Reconciler(sinks, () => this.sync());
    this.result = state.pod.argo?.nodeId ? new ExecutorTaskResult(sinks, state) : undefined;
    this.annotation = new ProgressAnnotation(sinks, state);
  }

  noteChange(): void {
    this.isUnread = true;
    this.changedAt ??= this.sinks.clock.now();
    this.reconciler.trigger();
  }

  /** Gives up whatever is unsent. */
  stop(): void {
    this.reconciler.stop();
    this.sinks.queue.withdraw(this.state);
  }

  private async sync(): Promise<Next> {
    const turnAt = this.sentAt + this.file.intervalMs();
    if (this.sinks.clock.now() < turnAt) return turnAt;
    // Until there is a value, nothing is asked of the server.
    const next = (this.value ?? this.current()) === undefined ? "done" : await this.send();
    if (next !== "retry" && !this.isUnread) this.changedAt = undefined;
    return next;
  }

  private async send(): Promise<Next> {
    const { result } = this;
    const current = (): string | undefined => this.current();
    if (!result) return this.annotate(this.sentAt, current);
    const canPatch = (): boolean => result.isUsable && this.isNewsTo(result);
    if (!canPatch() && this.sinks.clock.now() >= result.lookAt && !(await result.look())) return "retry";
    const reply = canPatch() ? await result.patch(this.sentAt, current) : undefined;
    if (reply?.ok === false && isTransient(reply)) return "retry";
    if (reply?.ok) this.noteSent();
    // The annotation's write belongs to the same turn, and has the same value.
    const next = await (reply?.ok
      ? this.annotate(-Infinity, () => result.progress)
      : this.annotate(this.sentAt, current));
    return soonest(next, result.wakeAt);
  }

  /** Up to Argo 3.5.10 an annotation overrides the task result, so one that is there is kept current. */
  private async annotate(rank: number, value: () => string | undefined): Promise<Next> {
    const { annotation, result, state } = this;
    const isWanted = !result?.isUsable || annotation.progress !== undefined;
    if (state.gone || state.pod.argo?.completed || !isWanted || !this.isNewsTo(annotation)) return "done";
    const { isSent, next } = await annotation.patch(rank, value);
    if (isSent) this.noteSent();
    return next;
  }

  private isNewsTo({ progress }: { progress: string | undefined }): boolean {
    return this.isUnread || this.value !== progress;
  }

  private current(): string | undefined {
    if (this.isUnread) {
      this.isUnread = false;
      this.file.read();
    }
    return this.value;
  }

  private noteSent(): void {
    const { changedAt, sinks } = this;
    this.sentAt = sinks.clock.now();
    if (changedAt !== undefined) sinks.metrics.lag.observe({ kind: "progress" }, (this.sentAt - changedAt) / SECOND);
    this.changedAt = this.isUnread ? this.sentAt : undefined;
  }
}
