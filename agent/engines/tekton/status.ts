import type { V1ResourceRequirements, V1Volume } from "@kubernetes/client-node";
import { msOf } from "../../base/time.ts";
import type { Run, RunObject } from "../../model/run.ts";

/** The parts of Tekton's objects that a verdict reads. */

export interface Condition {
  type?: string;
  status?: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string;
}

export interface Status {
  conditions?: Condition[];
  startTime?: string;
  completionTime?: string;
}

export interface StepState {
  name?: string;
  container?: string;
  terminated?: { exitCode?: number; reason?: string; message?: string; startedAt?: string; finishedAt?: string };
  terminationReason?: string;
}

export interface StepSpec {
  command?: string[];
  name?: string;
  image?: string;
  script?: string;
  computeResources?: V1ResourceRequirements;
}

export interface Attempt extends Status {
  podName?: string;
  steps?: StepState[];
  sidecars?: object[];
  results?: { name?: string }[];
  taskSpec?: { steps?: StepSpec[]; sidecars?: StepSpec[]; stepTemplate?: StepSpec };
}

export interface TaskRunObject extends RunObject {
  spec?: {
    status?: string;
    statusMessage?: string;
    managedBy?: string;
    retries?: number;
    computeResources?: V1ResourceRequirements;
    stepSpecs?: StepSpec[];
    workspaces?: Pick<V1Volume, "persistentVolumeClaim">[];
  };
  status?: Attempt & { retriesStatus?: Attempt[] };
}

export interface PipelineTask {
  name?: string;
  runAfter?: string[];
}

export interface PipelineRunObject extends RunObject {
  spec?: { status?: string };
  status?: Status & {
    childReferences?: { kind?: string; name?: string; pipelineTaskName?: string }[];
    skippedTasks?: { name?: string; reason?: string }[];
    pipelineSpec?: Partial<Record<"tasks" | "finally" | "results", PipelineTask[]>>;
  };
}

export const PIPELINE_TASK = "tekton.dev/pipelineTask";
const PHASES: Record<string, Run["phase"]> = { Unknown: "active", True: "succeeded", False: "failed" };

export function conditionOf(status: Status | undefined): Condition {
  return status?.conditions?.find(({ type }) => type === "Succeeded") ?? {};
}

export function isFinished({ status }: { status?: Status }): boolean {
  return ["True", "False"].includes(conditionOf(status).status ?? "");
}

/** What all of Tekton's runs state alike. */
export function outlineOf({ status }: { status?: Status }): Pick<Run, "phase" | "startedMs" | "endedMs"> {
  const phase = PHASES[conditionOf(status).status ?? ""];
  return { phase, startedMs: msOf(status?.startTime), endedMs: msOf(status?.completionTime) };
}

/** Reads the limit from `failed to finish within "1h0m0s"`. */
export function limitIn(message: string): string | undefined {
  return /within "([\w.]+)"/.exec(message)?.[1];
}
