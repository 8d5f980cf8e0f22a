import type { DiskPeak } from "../../proto/observation.ts";
import type { DiskShares, DiskUsage } from "../../proto/usage.ts";
import { formatSize } from "../base/units.ts";
import { SHM } from "./setup.ts";

/** Less than this is left to the JSON. */
const NOTABLE_BYTES = 2 ** 20;

/** As in `400Mi in volume "scratch", 108Mi of the engine's own files`. */
export function describeShares({ largestVolume, engineBytes = 0, logBytes = 0 }: DiskShares): string {
  const shares: [number, string][] = [
    [largestVolume?.bytes ?? 0, `in volume "${largestVolume?.name}"`],
    [engineBytes, "of the engine's own files"],
    [logBytes, "of logs"],
  ];
  return shares.flatMap(([bytes, words]) => (bytes >= NOTABLE_BYTES ? `${formatSize(bytes)} ${words}` : [])).join(", ");
}

export function describeUncounted({ logBytes }: DiskShares): string {
  return logBytes === undefined ? "logs and the writable layer are not counted" : "the writable layer is not counted";
}

export function describeDiskPeak({ bytes, shares, isLowerBound }: DiskPeak): string {
  const asides = [describeShares(shares), describeUncounted(shares)].filter(Boolean);
  return `${formatSize(bytes)}${isLowerBound ? " or more" : ""} (${asides.join("; ")})`;
}

export function readDiskPeak({ diskPeakBytes, diskShares = {}, lowerBounds }: DiskUsage): DiskPeak | undefined {
  if (diskPeakBytes === undefined) return undefined;
  return {
    bytes: diskPeakBytes,
    shares: diskShares,
    ...(lowerBounds?.includes("diskPeakBytes") && { isLowerBound: true }),
  };
}

/** The clauses for a step's line of usage. */
export function describeDiskUsage(usage: DiskUsage): string[] {
  const peak = readDiskPeak(usage);
  const isNotable = peak && (peak.bytes >= NOTABLE_BYTES || usage.diskEviction);
  // While a process runs, its own shared memory can pass for a full /dev/shm.
  const full = (usage.fullVolumes ?? []).filter(({ name, stayedFull }) => name !== SHM || stayedFull);
  return [
    ...(isNotable ? [`disk peaked at ${describeDiskPeak(peak)}`] : []),
    ...full.map(
      ({ name, bytes }) => `${name === SHM ? SHM : `memory volume "${name}"`} was full at ${formatSize(bytes)}`,
    ),
  ];
}
