import type { Resource } from "../../base/resources.ts";

export const TASK_RUNS: Resource = { apiVersion: "tekton.dev/v1", plural: "taskruns" };
