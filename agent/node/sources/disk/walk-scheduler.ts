import { Alarm, type Clock, nextOnGrid, SECOND } from "../../../base/clock.ts";
import { FAST_MS } from "../usage/pod-sampler.ts";
import type { DiskMeter } from "./disk-meter.ts";
import type { NodeDisk } from "./node-disk.ts";
import type { PodWalker } from "./pod-walker.ts";
import type { Walk } from "./walk.ts";

const MI = 2 ** 20;
/** Walks keep the event loop for this long, and then leave it for as long. */
const SLICE_MS = 2;
/** After a change, the disk is read often for the first span, and any move of it is put down to that pod for the second. */
const [FAST_FOR_MS, SUSPECT_FOR_MS] = [3 * SECOND, 10 * SECOND];
/** For each such move of the disk, another pod's cgroup is asked whether it has written, up to this many a second. */
const [POLL_BYTES, MOST_POLLS] = [MI / 4, 32];
/** `fallocate` shows in no cgroup. So one more pod is walked on chance, and one for each such move of the disk. */
const [CHANCE_BYTES, MOST_CHANCES] = [32 * MI, 8];
/** Logs keep any node's disk creeping. While it does no more, the pods are looked at, and one is walked on chance, this seldom. */
const CREEP_GAP_MS = 10 * SECOND;

export interface ScheduledPod {
  walker: PodWalker;
  meter: DiskMeter;
  /** Whether it has used any CPU since its last walk began. If not, it has written nothing. */
  hasRun(): boolean;
  /** Whether its cgroup suggests that it has written since this was last true. */
  hasWritten(): boolean;
  onWalk(): void;
  onWalked(): void;
  onFault(error: unknown): void;
}

/** Decides which pods to walk, from what the disk and their cgroups tell, and walks them in slices. */
export class WalkScheduler {
  /** The one that was polled longest ago comes first. */
  private readonly pods = new Set<ScheduledPod>();
  /** Those that wait for a slice, and those that are to be walked again once their walk has ended. */
  private queue: ScheduledPod[] = [];
  private readonly owed = new Set<ScheduledPod>();
  private readonly ticks: Alarm;
  private readonly slices: Alarm;
  private walk: ((root: string) => Walk) | undefined;
  private loading: Promise<void> | undefined;
  private searched: { at: number; movedBytes: number };
  /** No pod needs a look before this time, unless the disk has moved as far as this. */
  private calm: { until: number; movedBytes: number } | undefined;
  /** The least change that matters to any pod. */
  private stepBytes = MI;
  private tickedBytes: number;
  private pollsOwed = 0;
  /** A jump of the disk gives each pod one. */
  private chancesOwed = 0;
  private chanceAt = -Infinity;
  private crowd = 0;

  constructor(
    private readonly clock: Clock,
    readonly disk: NodeDisk,
    private readonly onUnable: (error: unknown) => void,
  ) {
    this.searched = { at: -Infinity, movedBytes: disk.movedBytes };
    this.tickedBytes = disk.movedBytes;
    this.ticks = new Alarm(clock, () => this.tick());
    this.slices = new Alarm(clock, () => this.slice());
  }

  /** Resolves once walks can begin. An agent that has seen no step does not hold their code. */
  load(): Promise<void> {
    this.loading ??= import("./walk.ts").then(({ Walk }) => {
      this.walk = (root) => new Walk(root);
      this.slices.by(this.clock.now());
    }, this.onUnable);
    return this.loading;
  }

  add(pod: ScheduledPod): void {
    void this.load();
    this.pods.add(pod);
    this.calm = undefined;
    this.scheduleTick(SECOND);
  }

  /** Walks it at once, even if it rests, since a container's end may be the last chance. */
  hurry(pod: ScheduledPod): void {
    pod.walker.changedAt = this.clock.now();
    this.calm = undefined;
    this.owed.add(pod);
    this.enqueue(pod);
    this.scheduleTick(FAST_MS);
  }

  remove(pod: ScheduledPod): void {
    if (this.owed.delete(pod) || this.queue.includes(pod)) {
      this.disk.read();
      pod.walker.end(this.clock.now(), 0);
      pod.walker.doubtRest();
    }
    this.pods.delete(pod);
    this.queue = this.queue.filter((other) => other !== pod);
    if (this.pods.size > 0) return;
    this.ticks.set(Infinity);
    this.slices.set(Infinity);
  }

  /** Ticks fall on the grid of the cgroups' polls, and share their wake-ups. */
  private scheduleTick(gridMs: number): void {
    this.ticks.by(nextOnGrid(this.clock.now(), gridMs));
  }

  private tick(): void {
    const now = this.clock.now();
    this.disk.read();
    const { movedBytes } = this.disk;
    if (movedBytes - this.tickedBytes >= this.stepBytes) this.chancesOwed = this.pods.size;
    this.tickedBytes = movedBytes;
    if (this.calm && now < this.calm.until && movedBytes < this.calm.movedBytes) this.scheduleTick(SECOND);
    else this.lookAtPods(now);
  }

  private lookAtPods(now: number): void {
    const others: ScheduledPod[] = [];
    let changedAt = -Infinity;
    this.stepBytes = MI;
    this.crowd = 0;
    for (const pod of this.pods) {
      const { walker, meter } = pod;
      const isSuspect = now - walker.changedAt < SUSPECT_FOR_MS + Math.max(0, walker.restsUntil - walker.walkedAt);
      changedAt = Math.max(changedAt, walker.changedAt);
      this.stepBytes = Math.min(this.stepBytes, meter.stepBytes);
      this.crowd += Number(isSuspect);
      walker.noteDisk(now);
      if (walker.unseenBytes < meter.stepBytes) {
        if (now - walker.walkedAt >= FAST_MS / 2) meter.noteSteady();
      } else if (!walker.isWalking && now >= walker.restsUntil) {
        if (isSuspect) this.enqueue(pod);
        else others.push(pod);
      }
    }
    if (others.length > 0 && now - this.searched.at > SECOND - FAST_MS / 2) this.search(others, now);
    const isCalm = this.crowd === 0 && (others.length === 0 || (this.chancesOwed <= 0 && this.pollsOwed < 1));
    this.calm = isCalm
      ? { until: now + CREEP_GAP_MS, movedBytes: this.disk.movedBytes + this.stepBytes / 4 }
      : undefined;
    this.scheduleTick(now - changedAt < FAST_FOR_MS ? FAST_MS : SECOND);
  }

  /** Looks for the writer among pods that have been quiet. */
  private search(pods: ScheduledPod[], now: number): void {
    const movedBytes = this.disk.movedBytes - this.searched.movedBytes;
    const seconds = Math.round(Math.min(now - this.searched.at, CREEP_GAP_MS) / SECOND);
    this.searched = { at: now, movedBytes: this.disk.movedBytes };
    this.pollsOwed = Math.min(pods.length, this.pollsOwed + 2 * seconds + movedBytes / POLL_BYTES);
    for (const pod of pods.slice(0, Math.min(MOST_POLLS, this.pollsOwed))) {
      this.pollsOwed -= 1;
      this.pods.delete(pod);
      this.pods.add(pod);
      if (!pod.hasRun()) pod.walker.noteUnchanged(now);
      else if (pod.hasWritten()) this.enqueue(pod);
    }
    if (this.chancesOwed <= 0 && now - this.chanceAt < CREEP_GAP_MS) return;
    const chances = Math.floor(Math.min(MOST_CHANCES, 1 + movedBytes / CHANCE_BYTES));
    this.chancesOwed -= chances;
    this.chanceAt = now;
    const overdue = pods
      .filter(({ walker, meter }) => walker.unseenBytes >= 8 * meter.stepBytes)
      .sort((a, b) => a.walker.walkedAt - b.walker.walkedAt);
    for (const pod of overdue.slice(0, chances)) {
      if (pod.hasRun()) this.enqueue(pod);
      else pod.walker.noteUnchanged(now);
    }
  }

  /** Most walks take a fraction of a slice, so a new one goes ahead of any that has outlasted one. */
  private enqueue(pod: ScheduledPod): void {
    if (!this.queue.includes(pod)) this.queue.unshift(pod);
    this.slices.by(this.clock.now());
  }

  private slice(): void {
    const { walk, clock } = this;
    if (!walk) return;
    const until = performance.now() + SLICE_MS;
    this.disk.read();
    while (this.queue.length > 0 && performance.now() < until) {
      const pod = this.queue.shift() as ScheduledPod;
      try {
        if (this.advance(pod, walk, until)) this.queue.push(pod);
      } catch (error) {
        pod.onFault(error);
      }
    }
    if (this.queue.length > 0) this.slices.by(clock.now() + SLICE_MS);
  }

  /** Returns whether it needs another slice. */
  private advance(pod: ScheduledPod, walk: (root: string) => Walk, until: number): boolean {
    const { walker } = pod;
    if (!walker.isWalking) {
      this.owed.delete(pod);
      pod.onWalk();
      walker.begin(this.clock.now(), walk);
    }
    // Any entry may have to come from a slow disk, so the time is read after each.
    while (walker.step()) if (performance.now() >= until) return true;
    const now = this.clock.now();
    walker.end(now, this.crowd);
    if (walker.changedAt === now) {
      this.calm = undefined;
      this.scheduleTick(FAST_MS);
    }
    pod.onWalked();
    return this.owed.has(pod);
  }
}
