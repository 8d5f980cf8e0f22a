import { existsSync } from "node:fs";
import { MINUTE, SECOND } from "../../../base/clock.ts";
import type { DiskMeter } from "./disk-meter.ts";
import type { NodeDisk } from "./node-disk.ts";
import type { Walk } from "./walk.ts";

/** A pod waits this long for each entry of its last walk, which keeps it to some 15 millicores. */
const REST_MS_PER_ENTRY = 0.25;
const LONGEST_REST_MS = 5 * MINUTE;
/** A pod that is seen no more often than this can rise and fall unseen. */
const SLOW_MS = SECOND;

export interface PodFolders {
  pod: string;
  emptyDirs: string;
  logs: string | undefined;
}

/** Walks one pod's emptyDirs and logs for its meter, and knows when it may do so again. */
export class PodWalker {
  /** When its size or its containers last changed. */
  changedAt = -Infinity;
  walkedAt = -Infinity;
  restsUntil = -Infinity;
  private underWay: { volumes: Walk; logs: Walk | undefined; mostBytes: number } | undefined;
  /** The node's disk when the last walk began, and its highest use since. */
  private disk: { usedBytes: number; movedBytes: number; highestBytes: number };
  private volumeCount = 0;

  constructor(
    private readonly folders: PodFolders,
    private readonly meter: DiskMeter,
    private readonly node: NodeDisk,
  ) {
    this.disk = this.markDisk();
  }

  get isWalking(): boolean {
    return this.underWay !== undefined;
  }

  /** The most that it can have changed by since its last walk began. */
  get unseenBytes(): number {
    return this.node.movedBytes - this.disk.movedBytes;
  }

  /** While it must rest, any growth of the disk may be its own, and be gone by the next walk. */
  noteDisk(now: number): void {
    const mostBytes = this.mostBytes();
    if (now < this.restsUntil && now - this.walkedAt > SLOW_MS) this.meter.doubt(mostBytes);
  }

  begin(now: number, walk: (root: string) => Walk): void {
    const { emptyDirs, logs } = this.folders;
    this.underWay = { mostBytes: this.mostBytes(), volumes: walk(emptyDirs), logs: logs ? walk(logs) : undefined };
    this.noteUnchanged(now);
  }

  /** None of what the disk has moved by until now is unseen work of this pod. */
  noteUnchanged(now: number): void {
    this.disk = this.markDisk();
    this.walkedAt = now;
  }

  step(): boolean {
    const { underWay } = this;
    return !!underWay && (underWay.volumes.step() || !!underWay.logs?.step());
  }

  /** Gives the meter what has been counted. With a `crowd` of changing pods, each rests longer. */
  end(now: number, crowd: number): void {
    if (!this.underWay) return;
    const { meter } = this;
    const { volumes, logs, mostBytes } = this.underWay;
    this.underWay = undefined;
    const isUnfinished = [volumes, logs].filter((walk) => walk?.abandon()).length > 0;
    // The kubelet removes an ended pod's volumes at once, and may have come first.
    const isRemoved = !isUnfinished && volumes.rootEntries < this.volumeCount;
    if (isUnfinished || isRemoved || now - this.walkedAt > SLOW_MS / 2) meter.doubt(mostBytes + this.grownBytes());
    const restMs = (volumes.entries + (logs?.entries ?? 0)) * REST_MS_PER_ENTRY * Math.max(1, crowd / 2);
    this.restsUntil = now + Math.min(LONGEST_REST_MS, restMs);
    if (isRemoved || !(volumes.exists || existsSync(this.folders.pod))) return;
    this.volumeCount = volumes.rootEntries;
    const before = meter.bytes;
    const logBytes = logs?.exists ? logs.bytes.values().reduce((sum, bytes) => sum + bytes, 0) : undefined;
    meter.add({ volumes: volumes.bytes, logBytes, isCut: volumes.isCut || !!logs?.isCut });
    if (Math.abs(meter.bytes - before) >= meter.stepBytes / 2) this.changedAt = now;
  }

  /** For a pod that has ended before it could be walked a last time. */
  doubtRest(): void {
    this.meter.doubt(this.mostBytes());
  }

  /** What it would have reached, had all of the disk's growth been its own. */
  private mostBytes(): number {
    return this.meter.bytes + this.grownBytes();
  }

  private grownBytes(): number {
    this.disk.highestBytes = Math.max(this.disk.highestBytes, this.node.usedBytes);
    return this.disk.highestBytes - this.disk.usedBytes;
  }

  private markDisk(): PodWalker["disk"] {
    const { usedBytes, movedBytes } = this.node;
    return { usedBytes, movedBytes, highestBytes: usedBytes };
  }
}
