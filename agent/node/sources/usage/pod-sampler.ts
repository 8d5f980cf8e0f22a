import { doubling } from "../../../base/backoff.ts";
import { type Cancel, MINUTE, SECOND } from "../../../base/clock.ts";
import type { Cgroups } from "../cgroups/cgroups.ts";
import { listContainers } from "../cgroups/hierarchy.ts";
import type { CounterReader, Counters } from "./counters.ts";
import type { PodMeter } from "./pod-meter.ts";
import type { Pressure } from "./pressure.ts";
import type { Lull } from "./run-meter.ts";

export const FAST_MS = SECOND / 4;
/** A container this young may be a short one, which gets few samples. */
const YOUNG_MS = 3 * SECOND;
/** How often a quiet pod is polled, and how often it is sampled even if it does next to nothing. */
const QUIET = { pollMs: 5 * SECOND, heartbeatMs: 30 * SECOND };
/** The same once its containers have run for a minute. */
const SETTLED = { pollMs: 10 * SECOND, heartbeatMs: MINUTE };
/** Without CPU time no memory is allocated and no I/O begun, so the other counters are read only after this much. */
const WORTH_A_SAMPLE_CPU_MS = 100;
const WORTH_A_SAMPLE_BYTES = 2 * 2 ** 20;
/** A core can fill several MiB in a millisecond. */
const WORTH_A_READ_CPU_MS = 0.2;

/** Reads one pod's cgroups: often while it works, seldom while it is quiet, and at once when a container comes or goes. */
export class PodSampler {
  /** When `poll` is next wanted. */
  dueAt: number;
  /** The pod's cgroup, once it has been found. */
  path: string | undefined;
  private searches = 0;
  private unwatch: Cancel | undefined;
  private closeCpuTime: Cancel | undefined;
  private youngUntil = -Infinity;
  private polledCpuMs = 0;
  private lull: Lull | undefined;
  /** The latest sample came after the latest poll, and may have fallen within an allocation. */
  private isSampleNew = false;
  /** By container id, its CPU time when all its counters were last read. */
  private readonly readAtCpuMs = new Map<string, number>();

  /** The pod's CPU time when its pressure was last read. */
  private pressureAtCpuMs = -Infinity;
  private lacksPressure = false;

  constructor(
    private readonly uid: string,
    readonly meter: PodMeter,
    private readonly cgroups: Cgroups,
    private readonly reader: CounterReader,
    private readonly onContainersChange: () => void,
    now: number,
  ) {
    this.dueAt = now;
  }

  /** Reads the pod's CPU time, and says whether a sample is worthwhile. */
  poll(now: number): boolean {
    const cpuMs = this.find() && this.reader.cpuMs(this.path as string);
    if (typeof cpuMs !== "number") {
      this.searches += 1;
      this.dueAt = now + doubling(Math.ceil(this.searches / 4), FAST_MS, QUIET.heartbeatMs);
      return false;
    }
    const isYoung = now < this.youngUntil;
    const hasMemoryMoved = (isYoung || this.isSampleNew) && this.hasMemoryMoved(cpuMs);
    this.isSampleNew = false;
    const isQuiet = !hasMemoryMoved && cpuMs - this.polledCpuMs < WORTH_A_SAMPLE_CPU_MS / 5;
    this.polledCpuMs = cpuMs;
    const { pollMs, heartbeatMs } = now - this.youngUntil < MINUTE ? QUIET : SETTLED;
    // A wake-up costs as much as many reads, so all quiet pods are polled at the same moments.
    const quietDueAt = Math.ceil((now + SECOND) / pollMs) * pollMs;
    this.dueAt = isYoung ? now + FAST_MS : isQuiet && this.unwatch ? quietDueAt : now + SECOND;
    const { last } = this.meter;
    const isWorthwhile =
      !last ||
      hasMemoryMoved ||
      (now - last.at >= heartbeatMs && !(cpuMs === last.pod.cpuMs && this.isKnownIdle())) ||
      cpuMs - last.pod.cpuMs >= (isYoung ? WORTH_A_SAMPLE_CPU_MS / 5 : WORTH_A_SAMPLE_CPU_MS);
    if (!isWorthwhile) this.lull = { until: now, cpuMs: cpuMs - last.pod.cpuMs };
    return isWorthwhile;
  }

  /** `isFull` also reads the containers that have hardly run. Returns false if the pod's cgroup is not there. */
  sample(now: number, isFull: boolean): boolean {
    if (!this.find()) return false;
    const path = this.path as string;
    const { last } = this.meter;
    const ids = listContainers(path);
    const hasChanged = ids.length !== last?.containers.size || ids.some(({ id }) => !last?.containers.has(id));
    // The pod is read first, so that its peak holds nothing that its containers' counters lack.
    let pod = this.reader.all(path);
    const containers = new Map<string, Counters>();
    for (const { id, path: folder } of ids) {
      const known = last?.containers.get(id);
      const counters = this.readContainer(id, folder, isFull || hasChanged ? undefined : known);
      if (counters) containers.set(id, counters);
      if (counters && !known) this.youngUntil = now + YOUNG_MS;
    }
    if (containers.size < ids.length) pod = this.reader.all(path);
    if (!pod) return false;
    for (const id of this.readAtCpuMs.keys()) if (!containers.has(id)) this.readAtCpuMs.delete(id);
    const pressure = this.readPressure(pod.cpuMs, isFull || hasChanged);
    const nodeHugeBytes = this.reader.nodeHugeBytes();
    this.meter.add({ pod, containers, nodeHugeBytes, at: now, lull: this.lull, pressure });
    this.lull = undefined;
    this.isSampleNew = true;
    if (now < this.youngUntil) this.dueAt = Math.min(this.dueAt, now + FAST_MS);
    return true;
  }

  stop(): void {
    this.unwatch?.();
    this.unwatch = undefined;
    this.closeCpuTime?.();
    this.closeCpuTime = undefined;
  }

  /** Until it runs again, another sample would say the same. */
  private isKnownIdle(): boolean {
    const { runs, pressure } = this.meter;
    return !pressure.starved && runs.values().every(({ pace, usage }) => usage.ended || pace?.activity === "idle");
  }

  /** Tens of MiB can be filled in less CPU time than is worth a sample. */
  private hasMemoryMoved(cpuMs: number): boolean {
    const sampled = this.meter.last?.pod;
    if (!sampled || cpuMs - sampled.cpuMs < WORTH_A_READ_CPU_MS) return false;
    const movedBytes = Math.abs((this.reader.chargedBytes(this.path as string) ?? 0) - sampled.chargedBytes);
    return movedBytes >= Math.max(WORTH_A_SAMPLE_BYTES, 0.02 * sampled.heldBytes);
  }

  /** The files hold totals, so a quiet pod loses nothing by a later read. */
  private readPressure(cpuMs: number, isWanted: boolean): Pressure | undefined {
    const isWorthwhile =
      isWanted || this.meter.pressure.starved || cpuMs - this.pressureAtCpuMs >= WORTH_A_SAMPLE_CPU_MS;
    if (!isWorthwhile || this.lacksPressure) return undefined;
    const pressure = this.reader.pressure?.(this.path as string);
    this.pressureAtCpuMs = cpuMs;
    this.lacksPressure = !pressure;
    return pressure;
  }

  private readContainer(id: string, path: string, known: Counters | undefined): Counters | undefined {
    const cpuMs = known && this.reader.cpuMs(path);
    if (known && cpuMs !== undefined && cpuMs - (this.readAtCpuMs.get(id) ?? 0) < WORTH_A_READ_CPU_MS)
      return { ...known, cpuMs };
    const counters = this.reader.all(path);
    this.readAtCpuMs.set(id, counters?.cpuMs ?? 0);
    return counters;
  }

  private find(): boolean {
    if (this.path) return true;
    this.path = this.cgroups.podFolder(this.uid);
    if (!this.path) return false;
    this.unwatch = this.cgroups.watchContainers(this.uid, this.onContainersChange);
    this.closeCpuTime = this.reader.keepOpen?.(this.path);
    return true;
  }
}
