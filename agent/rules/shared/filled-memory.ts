import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { quoted } from "../../base/text.ts";
import { parseSize } from "../../base/units.ts";
import { DEFAULT_SHM_BYTES } from "../../model/setup.ts";

/** The runtime starts a container in less than this, so under a larger limit something else holds the memory. */
const ENOUGH_TO_START_BYTES = 16 * 2 ** 20;

export interface FilledMemory {
  /** Such as `files in memory volume "cache"`. */
  holder: string;
  limit: string;
  fix: string;
}

/** Files in memory outlive the container that wrote them, and still count against the pod's limit when the next starts. */
export function findFilledMemory(pod: PodSnapshot, container: ContainerSnapshot): FilledMemory | undefined {
  const limit = container.memoryLimit ?? pod.memoryLimit;
  const limitBytes = parseSize(limit ?? "") ?? 0;
  if (container.obstacleCode !== "memory-limit-too-low" || !limit || limitBytes <= ENOUGH_TO_START_BYTES)
    return undefined;
  const before = pod.containers.slice(0, pod.containers.indexOf(container)).filter(({ role }) => role === "init");
  const writers = container.previous ? [...before, container] : before;
  const volumes = [...new Set(writers.flatMap(({ memoryVolumes = [] }) => memoryVolumes))];
  if (volumes.length > 0)
    return {
      holder: `files in memory volume ${quoted(volumes)}`,
      limit,
      fix: "Move the volume to disk, by removing medium: Memory. Or give it a sizeLimit well below the memory limit, and have the command clear it when it starts. Then replace the pod.",
    };
  if (!container.previous || limitBytes > DEFAULT_SHM_BYTES + ENOUGH_TO_START_BYTES) return undefined;
  return {
    holder: "files in /dev/shm",
    limit,
    fix: "Raise its memory limit well above the 64Mi that /dev/shm can hold, or keep those files on disk. Then replace the pod.",
  };
}
