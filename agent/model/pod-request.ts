import type { V1Container, V1Pod } from "@kubernetes/client-node";
import { parseSize } from "../base/units.ts";

/** The memory that the scheduler sets aside for a pod. During a resize that is the greater of the two requests. */
export function reservedMemory({ spec, status }: V1Pod): number {
  if (!spec || status?.phase === "Succeeded" || status?.phase === "Failed") return 0;
  const bytes = (resources: Record<string, string> | undefined): number => parseSize(resources?.memory ?? "") ?? 0;
  const statuses = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  const request = ({ name, resources }: V1Container): number =>
    Math.max(bytes(resources?.requests), bytes(statuses.find((each) => each.name === name)?.resources?.requests));
  let [sidecars, init] = [0, 0];
  for (const container of spec.initContainers ?? []) {
    if (container.restartPolicy === "Always") sidecars += request(container);
    else init = Math.max(init, sidecars + request(container));
  }
  const running = spec.containers.reduce((sum, container) => sum + request(container), sidecars);
  return (bytes(spec.resources?.requests) || Math.max(init, running)) + bytes(spec.overhead);
}
