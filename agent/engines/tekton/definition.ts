import { SECOND } from "../../base/clock.ts";
import { parseDuration } from "../../base/units.ts";
import type { ContainerDefinition, Definition, Parameter, StepDefinition } from "../../model/definition.ts";
import type { RunObject } from "../../model/run.ts";
import { PIPELINE_TASK } from "./status.ts";

interface Declaration {
  params?: { name?: string; default?: unknown }[];
}

interface TaskSpec extends Declaration {
  steps?: ContainerDefinition[];
  sidecars?: ContainerDefinition[];
  stepTemplate?: ContainerDefinition;
}

interface TektonRun extends RunObject {
  spec?: { params?: Parameter[]; timeout?: string; timeouts?: { pipeline?: string; tasks?: string } };
  status?: { taskSpec?: TaskSpec; pipelineSpec?: Declaration; retriesStatus?: { taskSpec?: TaskSpec }[] };
}

export function readPipelineDefinition(run: RunObject, taskRuns: RunObject[]): Definition {
  const { spec, status }: TektonRun = run;
  return {
    parameters: listParameters(status?.pipelineSpec, spec?.params),
    deadlineSeconds: Math.min(toSeconds(spec?.timeouts?.pipeline), toSeconds(spec?.timeouts?.tasks)),
    steps: taskRuns.flatMap(readTask),
  };
}

export function readTaskDefinition(run: RunObject): Definition {
  const { spec, status }: TektonRun = run;
  return {
    parameters: listParameters(status?.taskSpec, spec?.params),
    steps: readTask(run).map((step) => ({ ...step, parameters: undefined })),
  };
}

/** The status has the task with every value put in. The number of the attempt is one, so the first attempt's counts. */
function readTask({ metadata, spec, status }: TektonRun): StepDefinition[] {
  const task = status?.retriesStatus?.[0]?.taskSpec ?? status?.taskSpec;
  if (!task) return [];
  const { steps = [], sidecars = [], stepTemplate } = task;
  const containers = [
    ...steps.map((step, index) => ({
      ...{ ...stepTemplate, ...step, name: `step-${step.name || `unnamed-${index}`}` },
      env: [...(stepTemplate?.env ?? []), ...(step.env ?? [])],
    })),
    ...sidecars.map((sidecar) => ({ ...sidecar, name: `sidecar-${sidecar.name}` })),
  ];
  return [
    {
      ...{ name: metadata?.labels?.[PIPELINE_TASK] ?? metadata?.name ?? "", objectName: metadata?.name, containers },
      deadlineSeconds: toSeconds(spec?.timeout),
      parameters: listParameters(task, spec?.params),
    },
  ];
}

function listParameters({ params = [] }: Declaration = {}, given: Parameter[] = []): Parameter[] {
  return [...params.map(({ name, default: value }) => ({ name, value })), ...given];
}

/** A timeout of 0 means none. */
function toSeconds(timeout: string = ""): number {
  return (parseDuration(timeout) || Infinity) / SECOND;
}
