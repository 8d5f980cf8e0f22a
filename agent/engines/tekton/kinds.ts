import type { Kind } from "../../model/kinds.ts";
import { TASK_RUNS } from "./resources.ts";

export const TASK_RUN: Kind = {
  name: "TaskRun",
  resource: TASK_RUNS,
  aliases: ["taskrun", "tr"],
  podLabel: "tekton.dev/taskRun",
  templateLabel: "tekton.dev/task",
};

export const PIPELINE_RUN: Kind = {
  name: "PipelineRun",
  resource: { ...TASK_RUNS, plural: "pipelineruns" },
  aliases: ["pipelinerun", "pr"],
  podLabel: "tekton.dev/pipelineRun",
  templateLabel: "tekton.dev/pipeline",
  child: TASK_RUN,
  hasNamedSteps: true,
};

export const CUSTOM_RUN: Kind = {
  name: "CustomRun",
  resource: { apiVersion: "tekton.dev/v1beta1", plural: "customruns" },
  aliases: [],
};

/** The init containers that Tekton adds to a pod. */
export const OWN_CONTAINERS = ["prepare", "place-scripts", "working-dir-initializer"];
