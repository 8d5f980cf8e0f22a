import type { Config } from "../../../proto/config.ts";
import { HOLD_FINALIZER } from "../../../proto/names.ts";
import { podFields } from "../../base/log.ts";
import { type Next, Reconciler } from "../../base/reconciler.ts";
import { patchPod } from "../../kube/call.ts";
import { isForbidden, isTransient } from "../../kube/reply.ts";
import { isTerminal } from "../../model/pod.ts";
import type { PodState } from "../core/pod-state.ts";
import type { SinkContext } from "../sinks/context.ts";

/**
 * Keeps a deleted pod's object, with a finalizer, until its engine has seen the containers end. A finalizer cannot be
 * added once deletion has begun, so it goes on every running pod whose engine needs that.
 */
export class FinalizerHold {
  private readonly reconcilers = new Map<PodState, Reconciler>();

  constructor(
    private readonly sinks: SinkContext,
    private readonly config: Config["hold"],
    private readonly serverTime: () => number,
  ) {}

  review(state: PodState): void {
    const known = this.reconcilers.get(state);
    if (state.gone) {
      known?.stop();
      this.reconcilers.delete(state);
    } else if (known || this.isHeld(state) || this.wantsHold(state)) {
      this.reconcilers.getOrInsertComputed(state, () => this.begin(state)).trigger();
    }
  }

  private isHeld({ pod }: PodState): boolean {
    return this.sinks.writtenFieldsOf(pod.uid)?.held ?? false;
  }

  /** An engine may re-create a Pending pod that vanishes, and holding it would fail the step instead. */
  private wantsHold({ pod, engine }: PodState): boolean {
    if (!this.config.enabled || !engine.needsHold?.(pod)) return false;
    return pod.phase === "Running" && !pod.deletion && !engine.hasRecordedEnd?.(pod);
  }

  private begin(state: PodState): Reconciler {
    const { clock } = this.sinks;
    let endedAt: number | undefined;
    return new Reconciler(this.sinks, async (): Promise<Next> => {
      const { pod } = state;
      const now = clock.now();
      if (!this.isHeld(state)) return this.wantsHold(state) ? this.patch(state, "finalizers") : "done";
      if (isTerminal(pod)) endedAt ??= now;
      const deadline = (pod.deletion?.deadline ?? Infinity) - this.serverTime() + now;
      const releaseAt = (endedAt ?? deadline) + this.config.forMs;
      if (!this.config.enabled || state.engine.hasRecordedEnd?.(pod) || now >= releaseAt) {
        return this.patch(state, "$deleteFromPrimitiveList/finalizers");
      }
      return releaseAt < Infinity ? releaseAt : "done";
    });
  }

  /** A strategic patch leaves other finalizers as they are. */
  private async patch({ pod }: PodState, directive: string): Promise<Next> {
    const { queue, log } = this.sinks;
    const call = { ...patchPod(pod, { metadata: { [directive]: [HOLD_FINALIZER] } }), strategic: true };
    const reply = await queue.submit("event", () => call);
    if (reply?.ok !== false) return "done";
    if (isForbidden(reply)) {
      log.write("warn", { ...podFields(pod), detail: reply.message }, "the hold could not be changed", pod.namespace);
    }
    return isTransient(reply) || isForbidden(reply) ? "retry" : "done";
  }
}
