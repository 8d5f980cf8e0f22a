import { diskLimitToSet, NEAR_DISK_SHARE } from "../model/disk.ts";
import { roundBytes } from "../model/memory.ts";
import { fitPod, type NamespaceBounds, noBounds } from "./admission.ts";
import { pickCarrier } from "./disk-totals.ts";
import type { Sizes } from "./formula.ts";
import { podTotal } from "./pod-total.ts";
import { hasTrait } from "./setting.ts";
import type { Suggestion } from "./size-pod.ts";
import type { Figure, UsageTotals } from "./totals.ts";

/**
 * Sizes `ephemeral-storage`. The kubelet also counts each container's writable layer, which no agent sees, so every
 * peak is only a part of the need. Therefore nothing is ever lowered, and no first limit is set.
 */

const HEADROOM = 1.2;
/** A smaller peak is not worth a first request. An engine's own files can take nearly this much. */
export const NOTABLE_DISK_BYTES = 128 * 2 ** 20;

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
