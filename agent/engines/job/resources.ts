import type { Resource } from "../../base/resources.ts";

export const COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index";
export const JOBS: Resource = { apiVersion: "batch/v1", plural: "jobs" };
