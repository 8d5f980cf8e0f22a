import { SECOND } from "../../../base/clock.ts";
import { type Next, Reconciler } from "../../../base/reconciler.ts";
import { isTransient } from "../../../kube/reply.ts";
import type { PodState } from "../../core/pod-state.ts";
import { type SinkContext, soonest } from "../context.ts";
import type { ProgressStore } from "../stores.ts";
import { ProgressAnnotation } from "./progress-annotation.ts";

/** Sends one pod's progress. The file is read only when the pod's turn has come. */
export class ProgressSender {
  readonly reconciler: Reconciler;
  private readonly store: ProgressStore | undefined;
  private readonly annotation: ProgressAnnotation;
  private isUnread = false;
  private changedAt: number | undefined;
  /** Also the pod's rank: the one that has waited longest goes first, so busy pods do not hold up a quiet one. */
  private sentAt = -Infinity;

  constructor(
    private readonly sinks: SinkContext,
    private readonly state: PodState,
    private readonly file: { read(): void; intervalMs(): number; isFromLog(): boolean },
    public value: string | undefined,
  ) {
    this.reconciler = new Reconciler(sinks, () => this.sync());
    this.store = sinks.destinationsOf(state.pod).progressStore?.(sinks, state);
    this.annotation = new ProgressAnnotation(sinks, state);
  }

  /** Whether the value can still be written once the pod has gone. */
  get outlivesPod(): boolean {
    return this.store !== undefined;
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
    const { store } = this;
    const current = (): string | undefined => this.current();
    if (!store) return this.annotate(this.sentAt, current);
    const canPatch = (): boolean => store.isUsable && this.isNewsTo(store);
    if (!canPatch() && this.sinks.clock.now() >= store.inspectAt && !(await store.inspect())) return "retry";
    const reply = canPatch() ? await store.patch(this.sentAt, current, this.file.isFromLog) : undefined;
    if (reply?.ok === false && isTransient(reply)) return "retry";
    if (reply?.ok) this.noteSent();
    // The annotation's write belongs to the same turn, and has the same value.
    const next = await (reply?.ok
      ? this.annotate(-Infinity, () => store.progress)
      : this.annotate(this.sentAt, current));
    return soonest(next, store.wakeAt);
  }

  /** An engine may prefer the annotation to the store, so one that is there is kept current. */
  private async annotate(rank: number, value: () => string | undefined): Promise<Next> {
    const { annotation, store, state } = this;
    const isWanted = !store?.isUsable || annotation.progress !== undefined;
    if (state.gone || state.engine.hasRecordedEnd?.(state.pod) || !isWanted || !this.isNewsTo(annotation))
      return "done";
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
