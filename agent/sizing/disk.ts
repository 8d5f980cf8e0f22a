import type { ContainerUsage, PodUsage } from "../../proto/usage.ts";
import { parseSize } from "../base/units.ts";
import { diskLimitToSet, EPHEMERAL_STORAGE, NEAR_DISK_SHARE } from "../model/disk.ts";
import { roundBytes } from "../model/memory.ts";
import { fitPod, type NamespaceBounds, noBounds } from "./admission.ts";
import type { Sizes } from "./formula.ts";
import { podTotal } from "./pod-total.ts";
import { hasTrait, type PodLayout } from "./setting.ts";
import type { Suggestion } from "./size-pod.ts";
import type { Figure, UsageTotals } from "./totals.ts";

/**
 * Sizes `ephemeral-storage`. The kubelet also counts each container's writable layer, which no agent sees, so every
 * peak is only a part of the need. Therefore nothing is ever lowered, and no first limit is set.
 */

const HEADROOM = 1.2;
/** A smaller peak is not worth a first request. Argo's executor alone takes nearly this much. */
export const NOTABLE_DISK_BYTES = 128 * 2 ** 20;
/** A managed node may keep over half of its disk for itself, and a request for more than the rest is never scheduled. */
const NODE_SHARE = 1 / 3;

type DiskTotals = Pick<UsageTotals, Extract<Figure, `disk${string}`>>;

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
function pickCarrier<Container extends object>(
  containers: Container[],
  isInit: (container: Container) => boolean,
  hasLimit: (container: Container) => boolean,
): Container | undefined {
  const working = containers.filter((each) => !isInit(each));
  return working.find(hasLimit) ?? containers.find(hasLimit) ?? working[0];
}

export function presentDisk({ diskRequestBytes, diskLimitBytes }: UsageTotals): Sizes {
  return { request: diskRequestBytes, ...(diskLimitBytes > 0 && { limit: diskLimitBytes }) };
}

/** For the containers of one pod. Has nothing for one that neither carries the pod's peak nor was evicted for its own use. */
export function sizeDisk(containers: UsageTotals[], bounds: NamespaceBounds = noBounds()): (Suggestion | undefined)[] {
  const isInit = (totals: UsageTotals): boolean => hasTrait(totals, "init");
  const carrier = pickCarrier(containers, isInit, ({ diskLimitBytes }) => diskLimitBytes > 0);
  const total = (figure: Figure): number =>
    podTotal(containers.map((totals) => ({ amount: totals[figure], isInit: isInit(totals) })));
  const wanted = containers.map((totals) => {
    if (totals !== carrier) return totals.diskHitBytes > 0 ? sizeContainer(totals, 0, 0) : undefined;
    const isKnown = totals.diskPeakBytes + totals.diskEvictedRuns > 0;
    return isKnown ? sizeContainer(totals, totals.diskPeakBytes, total("diskRequestBytes")) : undefined;
  });
  const proposals = containers.map((totals, index) => {
    const present = presentDisk(totals);
    return { present, wanted: wanted[index] ?? present, isInit: isInit(totals), equality: "free" as const };
  });
  const [{ diskRoomBytes, diskPodLimitBytes }] = containers as [UsageTotals];
  const engineLimit = Math.max(0, diskPodLimitBytes - total("diskLimitBytes"));
  const fitted = fitPod(proposals, "memory", bounds.disk, { request: diskRoomBytes, limit: Infinity, engineLimit });
  return wanted.map((sizes, index) => sizes && { wanted: sizes, suggested: fitted[index] });
}

function sizeContainer(totals: UsageTotals, peakBytes: number, podRequestBytes: number): Sizes {
  const { diskRequestBytes, diskLimitBytes, diskPodLimitBytes, diskHitBytes } = totals;
  const isNear = peakBytes >= NEAR_DISK_SHARE * Math.max(diskPodLimitBytes, diskLimitBytes);
  const neededBytes = Math.max(diskHitBytes >= diskLimitBytes ? diskHitBytes : 0, isNear ? peakBytes : 0);
  const limit = diskLimitBytes && neededBytes ? diskLimitToSet(Math.max(neededBytes, peakBytes)) : diskLimitBytes;
  const isShort = peakBytes > (podRequestBytes || NOTABLE_DISK_BYTES);
  const othersBytes = hasTrait(totals, "init") ? 0 : podRequestBytes - diskRequestBytes;
  const request = isShort ? roundBytes(HEADROOM * peakBytes - othersBytes) : diskRequestBytes;
  return limit > 0 ? { request: Math.min(request, limit), limit } : { request };
}
