import type { V1Job } from "@kubernetes/client-node";
import type { Definition } from "../../model/definition.ts";

export function readDefinition({ metadata, spec }: V1Job): Definition {
  const { initContainers = [], containers = [], activeDeadlineSeconds } = spec?.template.spec ?? {};
  const step = { name: metadata?.name ?? "", containers: [...initContainers, ...containers] };
  return {
    parameters: [],
    deadlineSeconds: spec?.activeDeadlineSeconds,
    steps: [{ ...step, deadlineSeconds: activeDeadlineSeconds }],
  };
}
