import type { ContainerUsage, PodUsage } from "../../proto/usage.ts";
import { parseSize } from "../base/units.ts";
import { EPHEMERAL_STORAGE } from "../model/disk.ts";
import type { PodLayout } from "./setting.ts";

/** A managed node may keep over half of its disk for itself, and a request for more than the rest is never scheduled. */
const NODE_SHARE = 1 / 3;

type DiskTotals = Record<
  `disk${"Peak" | "Whole" | "Hit" | "Request" | "Limit" | "PodLimit" | "Room"}Bytes` | "diskEvictedRuns",
  number
>;

export function toDiskTotals(
  { pod, node, succeeded }: PodUsage,
  { name, otherResources }: ContainerUsage,
  layout: PodLayout,
): DiskTotals {
  const { diskPeakBytes = 0, diskEviction, lowerBounds } = pod;
  const [diskRequestBytes = 0, diskLimitBytes = 0] = [otherResources?.requests, otherResources?.limits].map((sizes) =>
    parseSize(sizes?.[EPHEMERAL_STORAGE] ?? ""),
  );
  const hasLimit = ({ otherResources }: ContainerUsage): boolean => !!otherResources?.limits[EPHEMERAL_STORAGE];
  const atFault =
    diskEviction?.cause === "pod-disk-limit"
      ? pickCarrier(layout.containers, ({ role }) => role === "init", hasLimit)?.name
      : diskEviction?.cause === "container-disk-limit" && diskEviction.name;
  return {
    ...{ diskPeakBytes, diskRequestBytes, diskLimitBytes },
    diskWholeBytes: succeeded && !lowerBounds?.includes("diskPeakBytes") ? diskPeakBytes : 0,
    diskEvictedRuns: Number(!!diskEviction),
    diskHitBytes: atFault === name ? diskLimitBytes : 0,
    diskPodLimitBytes: pod.diskLimitBytes ?? 0,
    diskRoomBytes: Math.floor(NODE_SHARE * (node?.diskBytes ?? 0)),
  };
}

/** The volumes belong to the whole pod, so one container is sized for them: one that has a limit, if any has. */
export function pickCarrier<Container extends object>(
  containers: Container[],
  isInit: (container: Container) => boolean,
  hasLimit: (container: Container) => boolean,
): Container | undefined {
  const working = containers.filter((each) => !isInit(each));
  return working.find(hasLimit) ?? containers.find(hasLimit) ?? working[0];
}
