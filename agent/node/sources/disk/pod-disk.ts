import type { Facts } from "../../../../proto/observation.ts";
import { SECOND } from "../../../base/clock.ts";
import type { PodState } from "../../core/pod-state.ts";
import { containerRuns } from "../cgroups/container-runs.ts";
import { podLogsPath } from "../logs/paths.ts";
import type { SourceContext } from "../source.ts";
import type { MemoryReader } from "../usage/counters.ts";
import type { PodSample } from "../usage/pod-meter.ts";
import { emptyDirsOf } from "../volumes/volume-file.ts";
import { DiskMeter } from "./disk-meter.ts";
import { MemoryVolumes } from "./memory-volumes.ts";
import { PodWalker } from "./pod-walker.ts";
import type { ScheduledPod, WalkScheduler } from "./walk-scheduler.ts";

/** A growing peak is journalled at most this often. */
const JOURNAL_GAP_MS = 5 * SECOND;

/** Follows one pod's emptyDirs, logs and memory volumes, and tells the rules and the journal what has changed. */
export class PodDisk {
  private readonly meter: DiskMeter;
  private readonly memoryVolumes: MemoryVolumes;
  private readonly scheduled: ScheduledPod | undefined;
  private sample: PodSample | undefined;
  private cgroup: string | undefined;
  /** Its cgroup's counters when it was last taken to have written. */
  private readonly marks = { chargedBytes: 0, writtenBytes: 0 };
  private notified: { at: number; value: Facts["disk"] };
  private hasOneEnded = false;
  private walkedAtCpuMs: number | undefined;

  /** Without a scheduler, nothing on disk is read. */
  constructor(
    private readonly state: PodState,
    private readonly context: SourceContext,
    private readonly counters: MemoryReader,
    private readonly scheduler: WalkScheduler | undefined,
  ) {
    const { pod, engine } = state;
    const { config, kubeletDir, podLogsDir, sinks } = context;
    const emptyDirs = [kubeletDir, "pods", ...emptyDirsOf(pod.uid)].join("/");
    const names = new Set(pod.containers.flatMap(({ memoryVolumes = [] }) => memoryVolumes));
    const inMemory = [...names].filter((name) => !engine.ownVolumes?.test(name));
    this.memoryVolumes = new MemoryVolumes(scheduler && emptyDirs, inMemory);
    this.meter = new DiskMeter(pod.diskLimits, engine.ownVolumes, state.facts.disk?.value);
    this.notified = { at: -Infinity, value: state.facts.disk?.value ?? {} };
    if (containerRuns(pod).length > 0) this.meter.doubt(Infinity);
    if (!scheduler) return;
    const logs = config.readPodLogs ? podLogsPath(podLogsDir, pod) : undefined;
    this.scheduled = {
      meter: this.meter,
      walker: new PodWalker({ pod: `${kubeletDir}/pods/${pod.uid}`, emptyDirs, logs }, this.meter, scheduler.disk),
      hasRun: () => this.walkedAtCpuMs === undefined || this.readCpuMs() !== this.walkedAtCpuMs,
      onWalk: () => {
        this.walkedAtCpuMs = this.readCpuMs();
      },
      hasWritten: () => this.hasWritten(),
      onWalked: () => this.notifyChanges(),
      onFault: (error) => sinks.onFault(error, pod),
    };
    scheduler.add(this.scheduled);
  }

  get fact(): Facts["disk"] {
    const { peak, nearLimit } = this.meter;
    const { full } = this.memoryVolumes;
    return { ...(peak && { peak }), ...(nearLimit && { nearLimit }), ...(full.length > 0 && { fullVolumes: full }) };
  }

  noteSample(sample: PodSample, cgroup: string | undefined): void {
    const before = this.sample;
    [this.sample, this.cgroup] = [sample, cgroup];
    const hasOneEnded = !!before?.containers.keys().some((id) => !sample.containers.has(id));
    if (hasOneEnded || sample.pod.sharedBytes !== (before?.pod.sharedBytes ?? 0))
      this.memoryVolumes.check(sample, hasOneEnded);
    this.hasOneEnded ||= hasOneEnded;
    if (this.scheduled && (hasOneEnded || sample.containers.size !== before?.containers.size))
      this.scheduler?.hurry(this.scheduled);
  }

  stop(): void {
    if (!this.scheduled) return;
    // More than its sandbox was left, so a container's end has gone unseen.
    if ((this.sample?.containers.size ?? Infinity) > 1) this.scheduled.walker.doubtRest();
    this.scheduler?.remove(this.scheduled);
  }

  notify(): void {
    const { state, context, fact } = this;
    if (state.gone || Bun.deepEquals(fact, this.notified.value)) return;
    this.notified = { at: context.sinks.clock.now(), value: fact };
    context.observe({ kind: "fact", uid: state.pod.uid, name: "disk", value: fact });
  }

  /** An eviction's finding takes its figure from the fact, so that is exact after each container's end. */
  private notifyChanges(): void {
    const { at, value } = this.notified;
    const { peak, nearLimit } = this.meter;
    const hasGrown = (peak?.bytes ?? 0) > 1.05 * (value.peak?.bytes ?? 0);
    const mayNotify = this.context.sinks.clock.now() - at >= JOURNAL_GAP_MS;
    if (nearLimit !== value.nearLimit || this.hasOneEnded || (hasGrown && mayNotify)) this.notify();
    if (this.hasOneEnded) this.meter.noteSteady();
    this.hasOneEnded = false;
  }

  private readCpuMs(): number | undefined {
    return this.cgroup ? this.counters.cpuMs(this.cgroup) : undefined;
  }

  /** What it writes is charged to it as page cache. At its memory limit, only the count of written bytes moves. */
  private hasWritten(): boolean {
    const { marks, meter, cgroup } = this;
    const chargedBytes = (cgroup && this.counters.chargedBytes(cgroup)) || 0;
    const writtenBytes = this.sample?.pod.writtenBytes ?? 0;
    const movedBytes = Math.max(
      Math.abs(chargedBytes - marks.chargedBytes),
      Math.abs(writtenBytes - marks.writtenBytes),
    );
    if (movedBytes < meter.stepBytes) return false;
    Object.assign(marks, { chargedBytes, writtenBytes });
    return true;
  }
}
