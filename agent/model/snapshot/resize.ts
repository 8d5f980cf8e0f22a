import type { V1Container, V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { CEILING_ANNOTATION } from "../../../proto/names.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { parseSize } from "../../base/units.ts";

/** An infeasible resize has no `used`. */
const SHORTAGE = /memory, requested: (\d+),(?: used: (\d+),)? capacity: (\d+)/;

export function podResize({
  metadata = {},
  status,
}: V1Pod): Pick<PodSnapshot, "memoryCeiling" | "resizePending" | "wasResized"> {
  const ceiling = metadata.annotations?.[CEILING_ANNOTATION];
  const pending = status?.conditions?.find(
    ({ type, status: truth, observedGeneration = Infinity }) =>
      type === "PodResizePending" && truth === "True" && observedGeneration >= (metadata.generation ?? 0),
  );
  const [, requested, used = 0, capacity] = SHORTAGE.exec(pending?.message ?? "") ?? [];
  return {
    memoryCeiling: ceiling === undefined ? undefined : (parseSize(ceiling.trim()) ?? "invalid"),
    resizePending: pending && {
      reason: pending.reason === "Infeasible" ? "infeasible" : "deferred",
      ...(capacity && { shortBytes: Number(requested) + Number(used) - Number(capacity) }),
    },
    wasResized: metadata.managedFields?.some(({ subresource }) => subresource === "resize") || undefined,
  };
}

export function containerResize(
  { resources, resizePolicy }: V1Container,
  status: V1ContainerStatus | undefined,
): Pick<ContainerSnapshot, "grantedMemoryLimit" | "isResizeAllocated" | "restartsOnResize"> {
  const [granted, asked] = [status?.resources?.limits?.memory, resources?.limits?.memory];
  // The status of a running container gives the runtime's figure, in another unit or rounded to a page.
  const differs = granted && asked && Math.abs((parseSize(granted) ?? 0) - (parseSize(asked) ?? 0)) >= 2 ** 16;
  const allocatedBytes = parseSize(status?.allocatedResources?.memory ?? "");
  const isAllocated = allocatedBytes !== undefined && allocatedBytes === parseSize(resources?.requests?.memory ?? "");
  const policy = resizePolicy?.find(({ resourceName }) => resourceName === "memory");
  return {
    grantedMemoryLimit: differs ? granted : undefined,
    isResizeAllocated: (differs && isAllocated) || undefined,
    restartsOnResize: policy?.restartPolicy === "RestartContainer" || undefined,
  };
}
