import { type Next, Reconciler } from "../../../base/reconciler.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { SinkContext } from "../../sinks/context.ts";
import { DepartedPods } from "../../sinks/departed.ts";
import type { Reader } from "../../sources/source.ts";

const MAX_DEPARTED = 1000;

/** Begins one piece of work for each pod that `isDue` picks, and repeats it until it is done. It may outlast the pod. */
export function oncePerPod(
  sinks: SinkContext,
  isDue: (state: PodState) => boolean,
  begin: (state: PodState) => () => Promise<Next>,
): Reader {
  const seen = new WeakSet<PodState>();
  const underWay = new Map<PodState, Reconciler>();
  const departed = new DepartedPods<Reconciler>(sinks.clock, MAX_DEPARTED, (reconciler) => reconciler.stop());
  return {
    review(state): void {
      if (!seen.has(state) && isDue(state)) {
        const reconciler = new Reconciler(sinks, begin(state));
        seen.add(state);
        underWay.set(state, reconciler);
        reconciler.trigger();
        void reconciler.finished().then(() => underWay.delete(state));
      }
      const reconciler = underWay.get(state);
      if (reconciler && state.gone) void departed.flushAndForget(reconciler, () => reconciler.finished());
    },
    stop(): void {
      for (const reconciler of underWay.values()) reconciler.stop();
    },
  };
}
