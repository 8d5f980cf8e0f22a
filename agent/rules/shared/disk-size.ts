import type { SizeToSet } from "../../../proto/findings.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";

/** A pod's `ephemeral-storage` limit is the sum of its containers'. Without the pod, it is one container's. */
export function diskSizeToSet(bytes: number, limitBytes: number, pod?: PodSnapshot): SizeToSet {
  const size = { resource: "disk", bytes, limitBytes } as const;
  const containers = pod?.containers.filter(({ role }) => role !== "init").length;
  return containers ? { ...size, field: "pod-limit", containers } : { ...size, field: "limit" };
}
