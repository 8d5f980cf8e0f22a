import { cause } from "../../model/causes/cause.ts";
import { fixForSuspension, type Timer } from "../../model/causes/run.ts";

export const TASK_TIMEOUT: Timer = { what: "the TaskRun", setting: "its timeout" };
export const PIPELINE_TIMEOUT: Timer = { what: "the PipelineRun", setting: "its timeouts" };
export const PARENT_TIMEOUT: Timer = { what: "its PipelineRun", setting: "the PipelineRun's timeouts" };
export const stepTimeout = (name?: string): Timer => ({ what: `step "${name}"`, setting: "that step's timeout" });

export const createdPending = cause("Suspended/pending", "cancelled", (kind: string) => ({
  summary: `the ${kind} was created as pending.`,
  fix: fixForSuspension("clear its spec.status"),
}));

export const resolving = cause("Resolving", "infrastructure", () => ({
  summary: "Tekton is still fetching a definition that it refers to.",
  fix: "If this lasts, check the reference, and that Tekton's resolvers run.",
}));

export const awaitsCustomTask = cause("CustomTask", "definition", () => ({
  summary: "it waits for a custom task, which has a controller of its own.",
}));

export const rejected = cause("RunFailed/tekton", "definition", (kind: string, reason: string, said?: string) => ({
  summary: `Tekton failed the ${kind} (${reason}): ${said ?? "it gives no reason"}`,
  fix: `Correct what Tekton names, and start a new ${kind}.`,
}));
