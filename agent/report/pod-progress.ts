import { ARGO_PROGRESS_ANNOTATION, PROGRESS_ANNOTATION } from "../../proto/names.ts";
import { Chore, type Next } from "../base/chore.ts";
import { SECOND } from "../base/clock.ts";
import { patchPod } from "../kube/call.ts";
import { isTransient } from "../kube/reply.ts";
import { isLive } from "../node/pod.ts";
import type { PodState } from "../node/pod-state.ts";
import { ExecutorsResult } from "./executors-result.ts";
import { type Outlet, sendBy, sequelOf, soonest, type Way } from "./outlet.ts";

/** Argo's executor polls the file every 3 s, and may write a value that old over ours. */
const RECHECK_MS = 8 * SECOND;

/** Sends one pod's progress. The file is read only when the pod's turn has come. */
export class PodProgress {
  readonly chore: Chore;
  private readonly result: ExecutorsResult | undefined;
  private isUnread = false;
  private annotated: string | undefined;
  private changedAt: number | undefined;
  private sentAt = -Infinity;
  private recheckAt = Infinity;

  constructor(
    private readonly outlet: Outlet,
    private readonly state: PodState,
    private readonly file: { read(): void; intervalMs(): number },
    public value: string | undefined,
  ) {
    this.chore = new Chore(outlet.clock, () => this.sync());
    this.result = state.pod.argo?.nodeId ? new ExecutorsResult(outlet, state.pod) : undefined;
  }

  noteChange(): void {
    this.isUnread = true;
    this.changedAt ??= this.outlet.clock.now();
    this.chore.poke();
  }

  private current(): string | undefined {
    if (this.isUnread) {
      this.isUnread = false;
      this.file.read();
    }
    return this.value;
  }

  private async sync(): Promise<Next> {
    const { clock } = this.outlet;
    const { result } = this;
    const turnAt = this.sentAt + this.file.intervalMs();
    if (clock.now() < turnAt) return this.isOwed() || this.recheckAt < Infinity ? turnAt : "done";
    // Until there is a value, nothing is asked of the server.
    if (this.value === undefined && this.current() === undefined) return this.rest();
    const isRecheckDue = !this.isUnread && result?.progress === this.value && clock.now() >= this.recheckAt;
    if (result && (isRecheckDue || (!result.isUsable && clock.now() >= result.opensAt))) {
      if (!(await result.look())) return "retry";
      this.recheckAt = Infinity;
    }
    // The pod that has waited longest goes first, so a quiet pod's change is not held up by busy ones.
    let rank = this.sentAt;
    let value = (): string | undefined => this.current();
    if (result?.isUsable && this.isOwed()) {
      const reply = await result.patch(rank, value);
      if (reply?.ok === false && isTransient(reply)) return "retry";
      if (reply?.ok) this.noteSent(isLive(this.state.pod) && !!this.state.pod.progressFile?.readByArgo);
      if (reply?.ok) [rank, value] = [-Infinity, () => result.progress];
    }
    const next = await this.annotate(rank, value);
    return soonest(next, this.rest());
  }

  /** Up to Argo 3.5.10 an annotation overrides the task result, so one that is there is kept current. */
  private async annotate(rank: number, value: () => string | undefined): Promise<Next> {
    const { pod } = this.state;
    const way: Way = { route: "annotation", namespace: pod.namespace, lane: "progress", rank };
    if (!this.wantsAnnotation() || (!this.isUnread && this.value === this.annotation())) return "done";
    let sent: string | undefined;
    const reply = await sendBy(this.outlet, way, () => {
      sent = value();
      if (sent === undefined || sent === this.annotation()) return undefined;
      const key = pod.argo ? ARGO_PROGRESS_ANNOTATION : PROGRESS_ANNOTATION;
      return patchPod(pod, { metadata: { annotations: { [key]: sent } } });
    });
    const next = sequelOf(this.outlet, way, reply);
    if (reply && next === "done") this.annotated = sent;
    if (reply?.ok) this.noteSent(this.recheckAt < Infinity);
    return next;
  }

  private annotation(): string | undefined {
    const marks = this.outlet.marksOf(this.state.pod.uid);
    return this.annotated ?? (this.state.pod.argo ? marks?.argoProgress : marks?.progress);
  }

  private wantsAnnotation(): boolean {
    const { gone, pod } = this.state;
    return !gone && !pod.argo?.completed && (!this.result?.isUsable || this.annotation() !== undefined);
  }

  private isOwed(): boolean {
    if (this.isUnread || (this.result && this.result.progress !== this.value)) return true;
    return this.wantsAnnotation() && this.annotation() !== this.value;
  }

  private noteSent(mustRecheck: boolean): void {
    const { clock, metrics } = this.outlet;
    this.sentAt = clock.now();
    this.recheckAt = mustRecheck ? this.sentAt + RECHECK_MS : Infinity;
    if (this.changedAt !== undefined)
      metrics.lag.observe({ kind: "progress" }, (this.sentAt - this.changedAt) / SECOND);
    this.changedAt = this.isUnread ? this.sentAt : undefined;
  }

  /** When to come back unasked: to try the first choice again, or to see that the executor has not undone it. */
  private rest(): Next {
    const { result, state } = this;
    if (!this.isUnread) this.changedAt = undefined;
    if (!result || this.value === undefined || state.pod.argo?.completed) return "done";
    if (result.isUsable) return this.recheckAt < Infinity && !state.gone ? this.recheckAt : "done";
    return isLive(state.pod) && !state.gone ? result.opensAt : "done";
  }
}
