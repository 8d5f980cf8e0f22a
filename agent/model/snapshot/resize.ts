import type { V1Container, V1ContainerStatus, V1ObjectMeta, V1Pod, V1PodCondition } from "@kubernetes/client-node";
import { CEILING_ANNOTATION } from "../../../proto/names.ts";
import type { MemorySizes } from "../../../proto/resize.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { parseSize } from "../../base/units.ts";

/** An infeasible resize has no `used`. */
const SHORTAGE = /memory, requested: (\d+),(?: used: (\d+),)? capacity: (\d+)/;
const DECLARED = /^stepwarden\/([^/]+)\/(\d+)\/(\d+)$/;
/** From this priority on, the kubelet evicts other pods to make room for a pod's resize. */
const CRITICAL_PRIORITY = 2_000_000_000;

type PodResize = Pick<
  PodSnapshot,
  "memoryCeiling" | "resizePending" | "resizeFailed" | "wasResized" | "raiseHazard" | "isGuaranteed" | "priorityClass"
>;

export function podResize(pod: V1Pod): PodResize {
  const { metadata = {}, spec, status } = pod;
  const ceiling = metadata.annotations?.[CEILING_ANNOTATION];
  const condition = (name: string): V1PodCondition | undefined =>
    status?.conditions?.find(
      ({ type, status: truth, observedGeneration = Infinity }) =>
        type === name && truth === "True" && observedGeneration >= (metadata.generation ?? 0),
    );
  const pending = condition("PodResizePending");
  return {
    memoryCeiling: ceiling === undefined ? undefined : (parseSize(ceiling.trim()) ?? "invalid"),
    resizePending: pending && readPending(pending),
    resizeFailed: condition("PodResizeInProgress")?.reason === "Error" || undefined,
    wasResized: metadata.managedFields?.some(({ subresource }) => subresource === "resize") || undefined,
    raiseHazard: findHazard(pod),
    isGuaranteed: status?.qosClass === "Guaranteed" || undefined,
    priorityClass: spec?.priorityClassName || undefined,
  };
}

/** `Infeasible` is also the answer for a container with swap, and under the static memory manager. */
function readPending({ reason, message = "" }: V1PodCondition): PodSnapshot["resizePending"] {
  const [, requested, used = 0, capacity] = SHORTAGE.exec(message) ?? [];
  const lacksRoom = !!capacity || /enough/.test(message);
  return {
    reason: reason !== "Infeasible" ? "deferred" : lacksRoom ? "infeasible" : "unsupported",
    ...(capacity && { shortBytes: Number(requested) + Number(used) - Number(capacity) }),
  };
}

function findHazard({ metadata, spec }: V1Pod): PodSnapshot["raiseHazard"] {
  if (isUnderKueue(metadata)) return "kueue";
  // The VerticalPodAutoscaler's webhook puts this on each pod whose requests it sets.
  if (metadata?.annotations?.vpaObservedContainers !== undefined) return "autoscaled";
  return (spec?.priority ?? 0) >= CRITICAL_PRIORITY ? "critical" : undefined;
}

/** Which of its labels and annotations Kueue sets depends on its version and on the kind of workload. */
export function isUnderKueue({ labels, annotations }: V1ObjectMeta = {}): boolean {
  return Object.keys({ ...labels, ...annotations }).some((key) => key.startsWith("kueue.x-k8s.io/"));
}

/**
 * The field manager of the agent's resizes. A resize can write no annotation, but the API server keeps this name in
 * `managedFields`. So the pod itself tells the admission policy, and an agent with no journal, what was declared.
 */
export function declaringManager(container: string, { requestBytes, limitBytes }: MemorySizes): string {
  return `stepwarden/${container}/${requestBytes}/${limitBytes}`;
}

/** Nothing once somebody else has resized the pod too. */
export function declaredMemory({ metadata }: V1Pod, container: string): MemorySizes | undefined {
  const resizers = (metadata?.managedFields ?? [])
    .filter(({ subresource }) => subresource === "resize")
    .map(({ manager = "" }) => DECLARED.exec(manager));
  const own = resizers.every(Boolean) ? resizers.find((match) => match?.[1] === container) : undefined;
  return own ? { limitBytes: Number(own[3]), requestBytes: Number(own[2]) } : undefined;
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
