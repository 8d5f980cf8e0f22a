import type { Reason } from "../../../proto/findings.ts";
import type { NearLimit, Resize } from "../../../proto/resize.ts";
import type { ContainerSnapshot } from "../../../proto/snapshot.ts";
import { SECOND } from "../../base/clock.ts";
import { askedMemory } from "../../model/memory.ts";
import type { DecisionContext } from "./candidate.ts";
import type { PodState } from "./pod-state.ts";

/** How long the pod's watch, and then the kubelet's answer, may take. */
export const SETTLE_MS = 2.5 * SECOND;

/** One container that might be resized. */
export interface RaiseCandidate extends DecisionContext {
  state: Readonly<PodState>;
  reason: Reason;
  container: ContainerSnapshot;
  resize: Resize | undefined;
  /** When the latest request for the pod was made or answered. */
  resizedAt: number;
}

/** The reading of a container that grows towards the limit in its spec. One against another limit is out of date. */
export function currentGrowth({ state, container }: RaiseCandidate): NearLimit | undefined {
  const near = state.facts.nearLimit?.value[container.name];
  const isCurrent = near && Math.abs(near.limitBytes - askedMemory(container).limitBytes) < 2 ** 20;
  return isCurrent && !near.isFlat ? near : undefined;
}
