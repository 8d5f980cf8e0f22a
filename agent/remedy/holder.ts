import type { Config } from "../../proto/config.ts";
import { HOLD_FINALIZER } from "../../proto/names.ts";
import { Chore, type Next } from "../base/chore.ts";
import { survivesContainerSetDeletion } from "../engines/argo-version.ts";
import { patchPod } from "../kube/call.ts";
import { isForbidden, isTransient } from "../kube/reply.ts";
import { isTerminal } from "../node/pod.ts";
import type { PodState } from "../node/pod-state.ts";
import { podFields } from "../report/log.ts";
import type { Outlet } from "../report/outlet.ts";

/**
 * Old versions of Argo never finish a containerSet whose pod vanishes. A finalizer keeps the pod's object until Argo has
 * seen its containers end. It cannot be added once deletion has begun, so it goes on every running one.
 */
export class Holder {
  private readonly chores = new Map<PodState, Chore>();

  constructor(
    private readonly outlet: Outlet,
    private readonly config: Config["hold"],
    private readonly serverTime: () => number,
  ) {}

  review(state: PodState): void {
    const known = this.chores.get(state);
    if (state.gone) {
      known?.stop();
      this.chores.delete(state);
    } else if (known || this.isHeld(state) || this.wantsHold(state)) {
      const chore = known ?? this.begin(state);
      this.chores.set(state, chore);
      chore.poke();
    }
  }

  private isHeld({ pod }: PodState): boolean {
    return this.outlet.marksOf(pod.uid)?.held ?? false;
  }

  /** Argo re-creates a Pending pod that vanishes, and holding it would fail the step instead. */
  private wantsHold({ pod: { argo, phase, deletion } }: PodState): boolean {
    if (!this.config.enabled || argo?.template !== "containerSet" || survivesContainerSetDeletion(argo)) return false;
    return phase === "Running" && !deletion && !argo.completed;
  }

  private begin(state: PodState): Chore {
    const { clock } = this.outlet;
    let endedAt: number | undefined;
    return new Chore(this.outlet, async (): Promise<Next> => {
      const { pod } = state;
      const now = clock.now();
      if (!this.isHeld(state)) return this.wantsHold(state) ? this.patch(state, "finalizers") : "done";
      if (isTerminal(pod)) endedAt ??= now;
      const deadline = (pod.deletion?.deadline ?? Infinity) - this.serverTime() + now;
      const releaseAt = (endedAt ?? deadline) + this.config.forMs;
      if (!this.config.enabled || pod.argo?.completed || now >= releaseAt) {
        return this.patch(state, "$deleteFromPrimitiveList/finalizers");
      }
      return releaseAt < Infinity ? releaseAt : "done";
    });
  }

  /** A strategic patch leaves other finalizers as they are. */
  private async patch({ pod }: PodState, directive: string): Promise<Next> {
    const { queue, log } = this.outlet;
    const call = { ...patchPod(pod, { metadata: { [directive]: [HOLD_FINALIZER] } }), strategic: true };
    const reply = await queue.submit("event", () => call);
    if (reply?.ok !== false) return "done";
    if (isForbidden(reply)) {
      log.write("warn", { ...podFields(pod), detail: reply.message }, "the hold could not be changed", pod.namespace);
    }
    return isTransient(reply) || isForbidden(reply) ? "retry" : "done";
  }
}
