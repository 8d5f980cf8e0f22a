import type { Resource } from "../../base/resources.ts";

export const WORKFLOWS: Resource = { apiVersion: "argoproj.io/v1alpha1", plural: "workflows" };
export const TASK_RESULTS: Resource = { ...WORKFLOWS, plural: "workflowtaskresults" };

export const ARGO_WORKFLOW_LABEL = "workflows.argoproj.io/workflow";
