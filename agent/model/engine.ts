import type { V1Container, V1Pod } from "@kubernetes/client-node";
import type { RefusalCode, Remedy } from "../../proto/decision.ts";
import { ANY_VALUE, type EngineDeclaration } from "../../proto/engines.ts";
import type { FactName } from "../../proto/observation.ts";
import type { EngineName, Owner, PodSnapshot, Role, VolumePath } from "../../proto/snapshot.ts";
import { isLive } from "./pod.ts";
import type { Readings } from "./readings.ts";
import type { Prognosis } from "./symptom.ts";

/** What an engine adds to a pod's snapshot. */
export interface Description {
  traits: Pick<PodSnapshot, "step" | "paused"> & Partial<PodSnapshot>;
  /** Added to the snapshot's `progressFile` where that is the engine's own file. */
  ownFileTraits?: Partial<PodSnapshot["progressFile"]>;
  /** For a container that is not an init container. */
  roleOf(container: V1Container): Role;
  /** Whether the engine added this volume for its own few files. */
  isOwnVolume?(name: string): boolean;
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

/** A container that has ended. The engine's helper learns of that only when one of these files appears. */
export interface AwaitedExit {
  container: string;
  files: VolumePath[];
}

/** The end of a file. */
export interface FileTail {
  bytes: Uint8Array;
  /** The file goes on before these bytes. */
  cut: boolean;
  /** The first bytes of a file that is cut, for its byte order mark. */
  head?: Uint8Array;
}

/** The program that an engine adds to each pod to run the step. */
export interface Executor {
  image: string;
  imageId?: string;
}

export interface EngineFiles {
  /** What they are, with their size. */
  words: string;
  mostBytes: number;
}

/** What the core and the rules ask of a pod's engine. An optional question that is left out means "no", or "none". */
export interface EngineBehaviour {
  name: EngineName;
  /** Its pods have this controller, as `group/Kind`, or this label with the value "true", or one of these sets of labels. */
  matches: { ownerKind: string } | { label: string } | { labelSets: EngineDeclaration["match"] };
  /** Returns nothing for a pod of this engine that is not a step. */
  describe(pod: V1Pod, owner: Owner | undefined): Description | undefined;
  /** Picks the remedy that this engine survives. */
  choose(situation: Situation): Choice;
  /** Whether an eviction must delete the pod with no grace period. */
  evictsAtOnce?(pod: PodSnapshot): boolean;
  /** Once a pod has failed, only a person can start another with the same `step`. */
  failureEndsStep?: true;
  /** Whether the engine would discard a cause that was written to the failed pod's status now. */
  dropsCause?(pod: PodSnapshot): boolean;
  /** Whether the engine has read the pod's final state, so that further writes to the pod are of no use. */
  hasRecordedEnd?(pod: PodSnapshot): boolean;
  /** Whether the pod's main containers run, but wait for the engine's signal to begin. */
  withholdsStart?(pod: PodSnapshot): boolean;
  /** Whether the engine may fail to say what became of the pod's containers after a plain deletion. */
  losesTrackOnDeletion?(pod: PodSnapshot): boolean;
  /** Whether the run would hang if the pod were deleted before the engine had seen its containers end. */
  needsHold?(pod: PodSnapshot): boolean;
  /** Whether the pod is a service for other steps, and so idle by design. */
  mayIdle?(pod: PodSnapshot): boolean;
  /** Whether the engine stops the pod once it is no longer needed, so that being stopped is no failure. */
  isService?(pod: PodSnapshot): boolean;
  /** Its pods show which containers do the work, so no annotation or declaration overrules `roleOf`. */
  knowsRoles?: true;
  /** Its main containers start together, but work one after another. */
  runsContainersInTurn?: true;
  /** Matches the lines that it adds to a step's log. */
  logNoise?: RegExp;
  /** Gives one of a fixed list of names, if a log's last lines show that the engine's wrapper of the step has failed. */
  nameLogError?(tail: string[]): string | undefined;
  awaitedExits?(pod: PodSnapshot): AwaitedExit[];
  /** What the engine itself writes to the pod's disk. */
  ownFiles?(pod: PodSnapshot): EngineFiles | undefined;
  /** The names of the emptyDirs that it adds for its own files. */
  ownVolumes?: RegExp;
  /** How to give more memory to its helper containers, which a step's own resources do not reach. */
  helperMemoryFix?: string;
  executorOf?(pod: PodSnapshot): Executor | undefined;
  /** For an executor that reads the progress file too, and can crash on it. `words` has the file as its subject. */
  progressCrash?: { cause: string; words: string; isIn(pod: PodSnapshot, tail: FileTail): boolean };
}

export function claims({ matches }: EngineBehaviour, pod: V1Pod, owner: Owner | undefined): boolean {
  if ("labelSets" in matches) return hasLabels(pod, matches.labelSets);
  if ("label" in matches) return pod.metadata?.labels?.[matches.label] === "true";
  return owner !== undefined && owner.apiVersion.replace(/\/.*/, "/") + owner.kind === matches.ownerKind;
}

export function hasLabels({ metadata }: V1Pod, labelSets: EngineDeclaration["match"]): boolean {
  const labels = metadata?.labels ?? {};
  return labelSets.some((wanted) =>
    Object.entries(wanted).every(
      ([key, value]) => Object.hasOwn(labels, key) && (value === ANY_VALUE || labels[key] === value),
    ),
  );
}

export function awaitedExits({ pod, engine }: { pod: PodSnapshot; engine: EngineBehaviour }): AwaitedExit[] {
  return isLive(pod) && !pod.paused ? (engine.awaitedExits?.(pod) ?? []) : [];
}
