import type { V1Container, V1Pod } from "@kubernetes/client-node";
import type { RefusalCode, Remedy } from "../../proto/decision.ts";
import type { FactName } from "../../proto/observation.ts";
import type { EngineName, Owner, PodSnapshot, Role, VolumePath } from "../../proto/snapshot.ts";
import type { Prognosis, Readings } from "./pod-state.ts";

/** What an engine adds to a pod's snapshot. */
export interface Description extends Pick<PodSnapshot, "step" | "paused" | "argo" | "tekton"> {
  /** For a container that is not an init container. */
  roleOf(container: V1Container): Role;
  /** Where a container would write its progress, as it sees the path. */
  progressPath?(container: V1Container): string | undefined;
}

export interface Situation {
  pod: PodSnapshot;
  facts: Readings;
  prognosis: Prognosis;
  /** How many of the step's earlier pods were evicted, and how many may be. */
  evicted: number;
  budget: number;
}

export type Choice =
  /** `evidence` is read again just before acting. */
  { remedy: Remedy; why: string; evidence?: FactName } | { refuse: RefusalCode; why: string } | { needs: FactName };

/** A container that has ended, and the files of which one would tell the engine's helper so. */
export interface AwaitedExit {
  container: string;
  files: VolumePath[];
}

export interface Engine {
  name: EngineName;
  claims(pod: V1Pod, owner: Owner | undefined): boolean;
  /** Returns nothing for a pod of this engine's that is not a step. */
  describe(pod: V1Pod, owner: Owner | undefined): Description | undefined;
  /** The remedy that this engine survives. */
  choose(situation: Situation): Choice;
  /** Whether an eviction must remove the pod's object without waiting for the kubelet. By default it need not. */
  evictsAtOnce?(pod: PodSnapshot): boolean;
  /** Whether a cause written to the failed pod's status now would be kept. By default it would. */
  keepsCause?(pod: PodSnapshot): boolean;
  awaitedExits?(pod: PodSnapshot): AwaitedExit[];
}

export function isOwnedBy(owner: Owner | undefined, group: string, kind: string): boolean {
  return owner?.kind === kind && owner.apiVersion.startsWith(`${group}/`);
}
