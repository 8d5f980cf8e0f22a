import { statfsSync } from "node:fs";
import type { FullVolume } from "../../../../proto/usage.ts";
import { orUndefined } from "../../../base/errors.ts";
import { DEFAULT_SHM_BYTES, SHM } from "../../../model/setup.ts";
import { countLeftBytes, type PodSample } from "../usage/pod-meter.ts";

const TMPFS_MAGIC = 0x01021994;
const FULL_SHARE = 0.99;
/** The kernel's counters lag by some pages on each core. */
const SKEW_BYTES = 2 ** 20;

/** Sees a pod's memory volumes fill. A tmpfs knows its own use, so none is walked. */
export class MemoryVolumes {
  private readonly seenFull = new Map<string, FullVolume>();

  /** `folder` holds the pod's emptyDirs, if the agent may read it. */
  constructor(
    private readonly folder: string | undefined,
    private readonly names: string[],
  ) {}

  get full(): FullVolume[] {
    return [...this.seenFull.values()];
  }

  check(sample: PodSample, hasOneEnded: boolean): void {
    const { pod, containers } = sample;
    // The sandbox takes /dev/shm with it, which says nothing of what the step had left there.
    if (hasOneEnded && containers.size > 0)
      for (const { name, bytes } of this.full) this.seenFull.set(name, { name, bytes });
    const leftBytes = countLeftBytes(sample);
    const isAllLeft = containers.size > 0 && leftBytes >= pod.sharedBytes - SKEW_BYTES;
    const stayedFull = hasOneEnded || isAllLeft;
    let shmBytes = pod.sharedBytes;
    for (const name of this.names) {
      const stats = this.folder ? orUndefined(() => statfsSync(`${this.folder}/${name}`)) : undefined;
      const bytes = stats?.type === TMPFS_MAGIC ? (stats.blocks - stats.bfree) * stats.bsize : Number.NaN;
      if (stats && bytes > 0 && bytes >= FULL_SHARE * stats.blocks * stats.bsize) this.note(name, bytes, stayedFull);
      shmBytes -= bytes;
    }
    // The runtime's own /dev/shm lies in no folder that the agent has. It is the shared memory that no volume accounts for.
    const isShmFull = (bytes: number): boolean => Math.abs(bytes - DEFAULT_SHM_BYTES) <= SKEW_BYTES;
    const shmLeftBytes = shmBytes - (pod.sharedBytes - leftBytes);
    if (isShmFull(shmBytes)) this.note(SHM, DEFAULT_SHM_BYTES, stayedFull && isShmFull(shmLeftBytes));
  }

  private note(name: string, bytes: number, stayedFull: boolean): void {
    this.seenFull.set(name, { ...this.seenFull.get(name), name, bytes, ...(stayedFull && { stayedFull }) });
  }
}
