import type { V1Container, V1Pod, V1PodSpec } from "@kubernetes/client-node";
import type { DiskLimit } from "../../../proto/snapshot.ts";
import { parseSize } from "../../base/units.ts";
import { EPHEMERAL_STORAGE } from "../disk.ts";

/** The sizeLimit of a memory volume is not among them, since a write past it is refused and evicts nobody. */
export function findDiskLimits({ spec }: V1Pod): DiskLimit[] | undefined {
  const volumes = (spec?.volumes ?? []).map(({ name, emptyDir }) => ({
    volume: name,
    bytes: (!emptyDir?.medium && parseSize(emptyDir?.sizeLimit ?? "")) || 0,
  }));
  const limits = [{ bytes: spec ? addLimits(spec) : 0 }, ...volumes].filter(({ bytes }) => bytes > 0);
  return limits.length > 0 ? limits : undefined;
}

/** As the kubelet adds them up. A container without a limit adds nothing, though what it writes is counted. */
function addLimits({ initContainers = [], containers }: V1PodSpec): number {
  const limitOf = ({ resources }: V1Container): number => parseSize(resources?.limits?.[EPHEMERAL_STORAGE] ?? "") ?? 0;
  let [sidecarBytes, initBytes] = [0, 0];
  for (const container of initContainers) {
    initBytes = Math.max(initBytes, sidecarBytes + limitOf(container));
    if (container.restartPolicy === "Always") sidecarBytes += limitOf(container);
  }
  return Math.max(
    initBytes,
    containers.reduce((sum, container) => sum + limitOf(container), sidecarBytes),
  );
}
