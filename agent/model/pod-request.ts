import type { V1Container, V1Pod, V1PodSpec } from "@kubernetes/client-node";
import { sum } from "../base/sum.ts";
import { parseSize } from "../base/units.ts";

/** The memory that the scheduler sets aside for a pod. During a resize that is the greater of the two requests. */
export function reservedMemory({ spec, status }: V1Pod): number {
  if (!spec || status?.phase === "Succeeded" || status?.phase === "Failed") return 0;
  const bytes = (resources: Record<string, string> | undefined): number => parseSize(resources?.memory ?? "") ?? 0;
  const statuses = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  const request = ({ name, resources }: V1Container): number =>
    Math.max(bytes(resources?.requests), bytes(statuses.find((each) => each.name === name)?.resources?.requests));
  return (bytes(spec.resources?.requests) || addUpContainers(spec, request)) + bytes(spec.overhead);
}

/** The most that a pod's containers need at once, as the scheduler and the kubelet add it up. */
export function addUpContainers(spec: V1PodSpec, amount: (container: V1Container) => number): number {
  let [sidecars, init] = [0, 0];
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === "Always") sidecars += amount(container);
    else init = Math.max(init, sidecars + amount(container));
  }
  return Math.max(init, sidecars + sum(spec.containers, amount));
}
