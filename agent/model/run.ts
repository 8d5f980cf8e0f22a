import type { CoreV1Event, V1ObjectMeta } from "@kubernetes/client-node";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import type { Resource } from "../base/resources.ts";
import type { Exit } from "./causes/exits.ts";
import type { Course } from "./course.ts";
import type { Definition } from "./definition.ts";
import type { EngineFiles } from "./engine.ts";
import type { Finding } from "./finding.ts";
import type { Kind } from "./kinds.ts";
import type { Units } from "./progress/units.ts";
import type { Setup } from "./setup.ts";

/** A run as `explain` and `stuck` see it, whatever its engine. Times are milliseconds since 1970. */

/** One attempt at one step. */
export interface Step {
  name: string;
  /** Its stage in the run's course, where the name of its pod will not do. */
  id?: string;
  phase: "pending" | "running" | "succeeded" | "failed";
  /** Counted from 1, where the step has been tried more than once. */
  attempt?: number;
  podName?: string;
  startedMs?: number;
  endedMs?: number;
  /** The engine's reason for a wait or a failure, where it knows better than the pod. */
  cause?: Finding;
  /** The engine's own words, for a failure that nothing else explains. */
  message?: string;
  /** What the engine last saw keep it from starting, for when it has since run out of time. */
  heldBy?: Finding;
  /** Likewise, the scheduler's last words on its pod. */
  unplaced?: string;
  /** The claims that it mounts, for when its pod is gone. */
  claims?: string[];
  /** Where its containers run in turn and its pod reserves their sum: the sum in words by resource, and the way out. */
  summed?: { sums: Record<string, string>; fix: string };
  /** How it failed, for when the pod is gone. */
  exit?: Exit;
  progress?: string;
  /** Present where `progress` is a count. */
  units?: Units;
  /**
   * Why its failure is not the run's. `retried`: another attempt follows. `tolerated`: the run goes on without it.
   * `collateral`: it was cut short when the run was stopped.
   */
  excuse?: "retried" | "tolerated" | "collateral";
  /** It serves other steps, so that it runs is no sign of work. */
  isDaemon?: boolean;
  /** What the engine writes to its pod's disk, for when the pod is gone. */
  engineFiles?: EngineFiles;
  /** The object that does its work. */
  reference?: Reference;
  /** That object's cause, and whose log shows it, once the reference has been followed. */
  passedOn?: { cause: Finding; log?: { pod: RunPod; container: string } };
}

export interface Run {
  /** Absent while no controller has written a status. */
  phase?: "active" | "succeeded" | "failed";
  /** For a schedule, when it last started a run. */
  startedMs?: number;
  endedMs?: number;
  /** What holds up or has ended the run as a whole. */
  cause?: Finding;
  steps: Step[];
  /** It may have steps that cannot be seen. */
  isPartial?: boolean;
  /** What is worth knowing and is not the cause, such as a limit that keeps further steps from starting. */
  notes?: Finding[];
  /** What a run that has succeeded should have done, and did not. */
  missed?: Finding;
  /** When someone last edited it, as to resume it. Its controller is not late until some time after that. */
  changedMs?: number;
  /** Why its controller is silent, if no step has been under way for so long. */
  stall?: { cause: Finding; afterMs: number };
  /** The order of its steps and the waits between them, which no verdict needs. */
  readCourse?(): Course | undefined;
}

/** What is kept of a Pod, which is many times larger. */
export interface RunPod {
  snapshot: PodSnapshot;
  node?: string;
  /** It has been deleted, and this is how the recorder last saw it. */
  isGone?: boolean;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  createdMs: number;
  /** When it got its node, and, while they all are, since when its containers have been ready. */
  scheduledMs?: number;
  readyMs?: number;
  /** When a container last started or ended, or a condition last changed. */
  changedMs: number;
  /** The status's message, or that of its `DisruptionTarget`. */
  message?: string;
  /** Since when its node has been not ready. The rest of its status may be no newer than that. */
  nodeLostMs?: number;
  /** It works for a run's steps, and is neither a step nor a run. */
  isService?: true;
  /** Present until it has a node. */
  scheduling?: { gates: string[]; refusal?: string; isNominated: boolean; demands: string; claims: string[] };
  /** By container, the digest of the image that it ran. */
  images: Record<string, string>;
  /** Only a container that has failed has a `setup`. */
  containers: Record<
    string,
    {
      startedMs?: number;
      endedMs?: number;
      /** The run before this one, in a container that restarts. */
      ranBefore?: [startedMs: number, endedMs: number];
      waitingMessage?: string;
      endMessage?: string;
      restarts: number;
      /** As its spec names it. */
      image?: string;
      setup?: Setup;
    }
  >;
}

export interface RunObject {
  metadata?: V1ObjectMeta;
}

/** What else has been read for a run. Whatever the user may not read is empty. */
export interface RunContext<T = RunObject> {
  /** Whether it is known not to exist. */
  isAbsent?(required: Requirement): boolean;
  pods: RunPod[];
  /** Its runs of the kind's `child`. */
  children: Run[];
  /** The Events of the run's own object. */
  events: CoreV1Event[];
  /** The unfinished runs of its kind that `shares` files under this key. */
  peers(key: string): T[];
  /** Its children and companions of this kind, as they were read. */
  owned(kind: string): RunObject[];
  /** The end of a failed container's log, once it has been read, and the engine's error that an agent found there. */
  log(podName: string, container: string): { tail: string[]; engineError?: string };
  nowMs: number;
}

/** An object that a definition names, and cannot run without. */
export interface Requirement {
  resource: Resource;
  name: string;
  /** It is in no namespace. */
  isGlobal?: boolean;
}

/** Objects of another kind that a run owns, and that bear on its verdict. */
export interface Companion {
  kind: Kind;
  labelSelector?: string;
}

/** Reads the status of one kind of object. Its methods may throw on a malformed one. */
export interface RunReader<T extends RunObject = RunObject> {
  read(object: T, context: RunContext<T>): Run;
  isFinished(object: T): boolean;
  /** Its phase alone, for when `read` throws. */
  phaseOf?(object: T): Run["phase"];
  /** A label selector that leaves out finished runs, and the pods whose end the controller has recorded. */
  unfinished?: string;
  /** Whether `read` looks at the Events of the run's own object. */
  readsEvents?: true;
  /** A key for each thing that it holds and that another run may wait for. */
  shares?(object: T): string[];
  /** Whether it waits for such a thing. */
  needsPeers?(object: T): boolean;
  companions?(object: T): Companion[];
  /** What `read` will ask `isAbsent` about. It lists nothing for an object that is well. */
  listRequired?(object: T, nowMs: number): Requirement[];
  /** The label selector of its pods, where the kind's `podLabel` may not hold. */
  podSelector?(object: T): string | undefined;
  /** The step that a pod is an attempt at, for when the run's own status cannot be read. */
  stepNameOf?(pod: RunPod): string;
  /** `children` are its runs of the kind's `child`. */
  readDefinition?(object: T, children: RunObject[]): Definition;
  /** Takes the values of a loop's items out of a text that may name steps. */
  hideItems?(text: string): string;
  /** The engine's own failure in a failed pod, where the pod alone shows it. */
  readPodError?(pod: RunPod): Finding | undefined;
  /** Whether one of its pods that is no step is one that steps refer to. */
  isServicePod?(pod: RunObject): boolean;
  /** Whether its steps may have a `reference`. It spares reading the runs that have none twice. */
  mayRefer?(object: T): boolean;
  /** Matches the termination message of a container that failed only because another had. */
  echo?: RegExp;
  /** Matches the lines that the engine's wrapper adds to a step's log. */
  logNoise?: RegExp;
  /** Matches the last line of a log if the wrapper failed, and not the step. */
  logError?: RegExp;
}

export type Verdict = "running" | "waiting" | "stuck" | "failed" | "succeeded";

export function hasEnded({ verdict }: { verdict: Verdict }): boolean {
  return verdict === "succeeded" || verdict === "failed";
}

/** Names an object in the run's namespace that does a step's work, such as one that the step has made. */
export interface Reference {
  apiVersion: string;
  kind: string;
  /** It has one of these two. */
  name?: string;
  generateName?: string;
  /** When it can have been created. */
  createdMs?: [from: number, until: number];
  ownerUid?: string;
  /** What the state of that object means for the step, if anything. */
  read(referent: Referent): Finding | undefined;
}

/** How the object that a step refers to stands. A pod that is gone has no verdict. */
export interface Referent {
  verdict?: Verdict;
  sinceMs?: number;
  cause?: Finding;
  pods: RunPod[];
  /** For a pod, the last complaint in its Events, which outlive it. */
  warning?: string;
}
