import type { Kind } from "../model/kinds.ts";
import type { RunReader } from "../model/run.ts";
import { cronWorkflows } from "./argo/cron.ts";
import { workflows } from "./argo/run.ts";
import { cronJobs } from "./job/cron.ts";
import { jobs } from "./job/run.ts";
import { pipelineRuns } from "./tekton/pipeline-run.ts";
import { taskRuns } from "./tekton/task-run.ts";

/** By kind. They are listed apart from the engines, so that the agent, which reads no run, does not load them. */
const READERS: Record<string, RunReader> = {
  Workflow: workflows,
  CronWorkflow: cronWorkflows,
  PipelineRun: pipelineRuns,
  TaskRun: taskRuns,
  Job: jobs,
  CronJob: cronJobs,
};

/** Without a reader, a run's pods speak for it. */
export function readerFor({ name }: Pick<Kind, "name">): RunReader | undefined {
  return Object.hasOwn(READERS, name) ? READERS[name] : undefined;
}
