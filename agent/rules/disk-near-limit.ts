import { formatSize, memoryQuantity } from "../base/units.ts";
import { describeShares, describeUncounted } from "../model/describe-disk.ts";
import { diskLimitToSet } from "../model/disk.ts";
import { isLive } from "../model/pod.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { diskSizeToSet } from "./shared/disk-size.ts";

/** The kubelet refuses no write. It measures volumes about once a minute, and then evicts without notice. */
export const diskNearLimit: Rule<"disk"> = {
  reason: "DiskNearLimit",
  severity: 52,
  effect: "advice",
  class: "resources",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: { disk: "watched" },
  endsWithContainer: true,
  mayPass: true,
  check({ pod, facts }): Diagnosis {
    if (!isLive(pod) || !pod.diskLimits) return undefined;
    if (!facts.disk) return "unknown";
    const { nearLimit } = facts.disk.value;
    if (!nearLimit) return undefined;
    const { volume, bytes, limitBytes, shares } = nearLimit;
    const [used, limit] = [formatSize(bytes), formatSize(limitBytes)];
    const isOver = bytes > limitBytes;
    const where = isOver ? "passed" : `reached ${used} of`;
    const asides = [describeShares(shares), describeUncounted(shares)].filter(Boolean).join("; ");
    const what = volume
      ? `volume "${volume}" has ${where} its sizeLimit of ${limit}`
      : `the pod's disk use has ${where} its ephemeral-storage limit of ${limit} (${asides})`;
    const raised = diskLimitToSet(Math.max(bytes, limitBytes));
    return {
      cause: volume ? "volume-size-limit" : "pod-disk-limit",
      subject: volume,
      summary: `${what}. The kubelet evicts the pod ${isOver ? "at its next check" : "once that is passed"}.`,
      fix: `A running pod's limit cannot be raised, so only deleting files makes room. For the next run, set that limit to ${memoryQuantity(raised)} or more${volume ? "" : ", if the namespace allows it"}.`,
      size: volume ? undefined : diskSizeToSet(raised, limitBytes, pod),
    };
  },
};
