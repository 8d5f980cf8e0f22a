import type { DiskNearLimit, DiskPeak, Facts } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import type { DiskShares } from "../../../../proto/usage.ts";
import { NEAR_DISK_SHARE } from "../../../model/disk.ts";

/** A warning lasts down to this share, so that a pod near the threshold does not flap. */
const CLEAR_SHARE = 0.7;
/** A peak that may have been this many times what was seen is a lower bound. */
const TOLERANCE = 1.1;
const LEAST_STEP_BYTES = 2 ** 20;

export interface DiskReading {
  /** By the name of each emptyDir on disk. */
  volumes: ReadonlyMap<string, number>;
  logBytes: number | undefined;
  isCut: boolean;
}

/** Turns the readings of one pod's emptyDirs and logs into its peak, and the limit that it is near. */
export class DiskMeter {
  /** The latest reading's total. */
  bytes = 0;
  nearLimit: DiskNearLimit | undefined;
  /** The least change that matters to the peak or to a limit. */
  stepBytes: number;
  private highest: DiskPeak | undefined;
  private hasSeenLogs = false;
  /** The most that it may have taken while nobody looked. */
  private unseenBytes = 0;
  /** What it gained with the latest reading, until it is known to have stopped growing. */
  private grownBytes = 0;

  /** `earlier` is what the agent's last run had seen. */
  constructor(
    private readonly limits: PodSnapshot["diskLimits"],
    private readonly ownVolumes: RegExp | undefined,
    earlier?: Facts["disk"],
  ) {
    this.highest = earlier?.peak;
    this.nearLimit = earlier?.nearLimit;
    this.stepBytes = this.findStepBytes();
  }

  get peak(): DiskPeak | undefined {
    if (!this.highest) return undefined;
    const { bytes, shares } = this.highest;
    const logBytes = shares.logBytes ?? (this.hasSeenLogs ? 0 : undefined);
    const isLowerBound = logBytes === undefined || this.unseenBytes > TOLERANCE * bytes + LEAST_STEP_BYTES;
    return { bytes, shares: { ...shares, logBytes }, ...(isLowerBound && { isLowerBound }) };
  }

  add(reading: DiskReading): void {
    const bytes = reading.volumes.values().reduce((sum, each) => sum + each, reading.logBytes ?? 0);
    this.hasSeenLogs ||= reading.logBytes !== undefined;
    if (reading.isCut) this.doubt(Infinity);
    // It went from growing to shrinking between two readings, so the top lay between them.
    if (bytes <= this.bytes - this.stepBytes) this.doubt(this.bytes + this.grownBytes);
    this.grownBytes = Math.max(0, bytes - this.bytes);
    this.bytes = bytes;
    if (bytes > (this.highest?.bytes ?? -1)) this.highest = { bytes, shares: this.divide(reading) };
    this.stepBytes = this.findStepBytes();
    this.nearLimit = this.findNearLimit(reading);
  }

  noteSteady(): void {
    this.grownBytes = 0;
  }

  /** It may have taken this much without being seen to. */
  doubt(bytes: number): void {
    this.unseenBytes = Math.max(this.unseenBytes, bytes);
  }

  private findStepBytes(): number {
    const limits = (this.limits ?? []).map(({ bytes }) => bytes / 20);
    return Math.min(Math.max(LEAST_STEP_BYTES, (this.highest?.bytes ?? 0) / 50), ...limits);
  }

  private divide({ volumes, logBytes }: DiskReading): DiskShares {
    const { engines = [], steps = [] } = Object.groupBy(volumes, ([name]) =>
      this.ownVolumes?.test(name) ? "engines" : "steps",
    );
    const [largest] = steps.sort(([, a], [, b]) => b - a);
    return {
      largestVolume: largest && { name: largest[0], bytes: largest[1] },
      engineBytes: engines.length > 0 ? engines.reduce((sum, [, bytes]) => sum + bytes, 0) : undefined,
      logBytes,
    };
  }

  /** Its figures change only when it passes the limit, since each change is a write to the API server. */
  private findNearLimit(reading: DiskReading): DiskNearLimit | undefined {
    const before = this.nearLimit;
    const [nearest] = (this.limits ?? [])
      .map(({ volume, bytes: limitBytes }) => {
        const bytes = volume === undefined ? this.bytes : (reading.volumes.get(volume) ?? 0);
        return { volume, bytes, limitBytes, share: bytes / limitBytes, isKnown: !!before && before.volume === volume };
      })
      .filter(({ share, isKnown }) => share >= (isKnown ? CLEAR_SHARE : NEAR_DISK_SHARE))
      .sort(
        (a, b) =>
          Number(b.share > 1) - Number(a.share > 1) || Number(b.isKnown) - Number(a.isKnown) || b.share - a.share,
      );
    if (!nearest) return reading.isCut ? before : undefined;
    const { volume, bytes, limitBytes, isKnown } = nearest;
    if (before && isKnown && before.bytes > limitBytes === bytes > limitBytes) return before;
    return { volume, bytes, limitBytes, shares: this.divide(reading) };
  }
}
