import { clean } from "../../base/text.ts";
import { formatSize, parseQuantity } from "../../base/units.ts";
import type { Step } from "../../model/run.ts";
import type { StepSpec, TaskRunObject } from "./status.ts";

const RESOURCES = ["cpu", "memory", "ephemeral-storage"];

/** A task's steps run in turn, but each is a container, so its pod reserves what they ask for together. */
export function sumRequests({ spec, status }: TaskRunObject, isInPipeline: boolean): Step["summed"] {
  const { steps = [], stepTemplate } = status?.taskSpec ?? {};
  if (spec?.computeResources) return undefined;
  const requestOf = (step: StepSpec, resource: string): string[] => {
    const layers = [spec?.stepSpecs?.find(({ name }) => name === step.name), step, stepTemplate];
    const first = (side: "requests" | "limits"): string | undefined =>
      layers.map((layer) => layer?.computeResources?.[side]?.[resource]).find(Boolean);
    const amount = first("requests") ?? first("limits");
    return amount && parseQuantity(`${amount}`) ? [clean(`${amount}`)] : [];
  };
  const sums = RESOURCES.flatMap((resource) => {
    const amounts = steps.flatMap((step) => requestOf(step, resource));
    if (amounts.length < 2) return [];
    const total = amounts.reduce((sum, amount) => sum + (parseQuantity(amount) ?? 0), 0);
    const text = resource === "cpu" ? `${Number(total.toFixed(3))}` : formatSize(total);
    return [
      [
        resource,
        `Its steps run in turn, but its pod asks for the sum of their ${resource}: ${amounts.join(" + ")} = ${text}.`,
      ],
    ];
  });
  const field = isInPipeline
    ? "computeResources for this task in the PipelineRun's spec.taskRunSpecs"
    : "the TaskRun's spec.computeResources";
  const fix = `Set ${field} to what the largest step needs. Tekton then reserves that once, in place of the steps' own requests.`;
  return sums.length > 0 ? { sums: Object.fromEntries(sums), fix } : undefined;
}
