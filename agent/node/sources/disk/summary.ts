import type { DiskUsage, PodUsage } from "../../../../proto/usage.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { DiskResult } from "./disk-reader.ts";

export function withDisk(
  usage: PodUsage,
  { pod, facts }: Pick<PodState, "pod" | "facts">,
  { peak, fullVolumes, nodeBytes }: DiskResult = {},
): PodUsage {
  const eviction = pod.eviction ?? facts.events?.value.eviction;
  const disk: DiskUsage = {
    diskPeakBytes: peak?.bytes,
    lowerBounds: peak?.isLowerBound && ["diskPeakBytes"],
    diskShares: peak?.shares,
    diskLimitBytes: pod.diskLimits?.find(({ volume }) => !volume)?.bytes,
    diskEviction: eviction?.limit ? eviction : undefined,
    fullVolumes,
  };
  return {
    ...usage,
    pod: { ...usage.pod, ...disk },
    node: nodeBytes ? { ...usage.node, diskBytes: nodeBytes } : usage.node,
  };
}
