import type { Resource } from "../../base/resources.ts";

export const JOBS: Resource = { apiVersion: "batch/v1", plural: "jobs" };
