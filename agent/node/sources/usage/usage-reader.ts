import type { LogEnd } from "../../../../proto/log-end.ts";
import type { StepStatus } from "../../../../proto/status.ts";
import { type Cancel, SECOND } from "../../../base/clock.ts";
import type { OnFault } from "../../../base/errors.ts";
import { isTerminal, listFailedByThemselves } from "../../../model/pod.ts";
import { mayReadLogEnd } from "../../../model/policy.ts";
import type { PodState } from "../../core/pod-state.ts";
import { UsageWriter } from "../../sinks/usage-writer.ts";
import { containerRuns } from "../cgroups/container-runs.ts";
import type { DiskReader } from "../disk/disk-reader.ts";
import { withDisk } from "../disk/summary.ts";
import { mayHideEviction } from "../events/events-probe.ts";
import type { LogEndReader } from "../logs/log-ends.ts";
import type { Reader, SourceContext } from "../source.ts";
import type { CounterReader } from "./counters.ts";
import { MeasuredPod } from "./measured-pod.ts";
import { readNodeSize } from "./node-size.ts";
import { PodMeter } from "./pod-meter.ts";
import { PodSampler } from "./pod-sampler.ts";
import { Poller } from "./poller.ts";
import { summarize } from "./summary.ts";

const EVENTS_READ_MS = 3 * SECOND;

/** Measures every step from its start, and reports its usage when it ends. */
export class UsageReader implements Reader {
  private readonly measured = new Map<string, MeasuredPod>();
  /** The pods that are measured before the watch has shown them. Nothing is reported until it does. */
  private readonly early = new Map<string, PodSampler>();
  private readonly finished = new WeakSet<PodState>();
  /** The reports of ended steps that are about to be made, each with its timer. */
  private readonly endings = new Map<() => void, Cancel>();
  private readonly writer: UsageWriter;
  private readonly poller: Poller;
  private logEnds: Promise<LogEndReader> | undefined;

  constructor(
    private readonly context: SourceContext,
    private readonly counters: CounterReader,
    private readonly disk?: DiskReader,
  ) {
    this.writer = new UsageWriter(context.sinks);
    this.poller = new Poller(context.sinks.clock, {
      samplers: () => this.samplers(),
      sample: (uid) => this.sampleByUid(uid, false),
      // A step that has grown and then fallen quiet may get no further sample for a long time.
      afterPoll: (uid) => this.measured.get(uid)?.notifyChanges(),
    });
    context.cgroups.subscribeToKills((uid, ids) => this.noteKills(uid, ids));
  }

  review(state: PodState): void {
    if (this.finished.has(state)) return;
    const { pod, gone } = state;
    const measured = this.measured.get(pod.uid) ?? this.follow(state);
    measured?.rememberKills();
    if (!measured || (measured.pod === pod && !gone)) return;
    measured.pod = pod;
    if (gone || isTerminal(pod)) this.finish(measured);
    else {
      if (!measured.isCurrent) this.sample(measured, true);
      measured.nameRuns();
    }
  }

  beginEarly(uid: string): void {
    const sampler = this.createSampler(uid, new PodMeter(undefined));
    this.early.set(uid, sampler);
    this.sampleByUid(uid, true);
    this.poller.schedule(sampler.dueAt);
  }

  endEarly(uid: string): void {
    this.early.get(uid)?.stop();
    this.early.delete(uid);
  }

  statusOf(uid: string): Partial<StepStatus> {
    const measured = this.measured.get(uid);
    if (!measured || !this.sample(measured, true)) return {};
    const { last, runs } = measured.meter;
    const rates = [...runs.values()].flatMap(({ cores, usage }) => (usage.ended ? [] : (cores ?? [])));
    const cores = rates.length > 0 ? Number(rates.reduce((a, b) => a + b).toFixed(3)) : undefined;
    return { usage: { memoryBytes: last?.pod.heldBytes ?? 0, cores } };
  }

  /** Journals every step's figures for the agent's next run. */
  flush(): Promise<void> {
    this.poller.pause();
    for (const measured of this.measured.values()) if (this.sample(measured, true)) measured.notifyUsage();
    for (const report of this.endings.keys()) report();
    return this.writer.settled();
  }

  stop(): void {
    this.poller.pause();
    for (const [, sampler] of this.samplers()) sampler.stop();
    for (const cancel of this.endings.values()) cancel();
    this.endings.clear();
    this.measured.clear();
    this.early.clear();
    this.writer.stop();
  }

  private follow(state: PodState): MeasuredPod | undefined {
    const { pod } = state;
    const { usageSoFar, hasReportedUsage } = this.context.remembered(pod.uid) ?? {};
    if (usageSoFar) this.endEarly(pod.uid);
    const early = this.early.get(pod.uid);
    if (hasReportedUsage || (isTerminal(pod) && !usageSoFar && !early)) {
      this.finished.add(state);
      return undefined;
    }
    const earlier = usageSoFar ?? (containerRuns(pod).length > 0 ? {} : undefined);
    const sampler = early ?? this.createSampler(pod.uid, new PodMeter(earlier));
    const measured = new MeasuredPod(state, sampler, this.context);
    this.early.delete(pod.uid);
    this.measured.set(pod.uid, measured);
    this.poller.schedule(sampler.dueAt);
    return measured;
  }

  private createSampler(uid: string, meter: PodMeter): PodSampler {
    const { cgroups, sinks } = this.context;
    return new PodSampler(uid, meter, cgroups, this.counters, () => this.sampleByUid(uid, true), sinks.clock.now());
  }

  private samplers(): [uid: string, sampler: PodSampler][] {
    return [
      ...this.early,
      ...this.measured.entries().map(([uid, { sampler }]): [string, PodSampler] => [uid, sampler]),
    ];
  }

  private sampleByUid(uid: string, isFull: boolean): void {
    const [measured, early] = [this.measured.get(uid), this.early.get(uid)];
    if (measured) this.sample(measured, isFull);
    else if (early) this.read(early, { name: uid }, isFull);
  }

  private read(sampler: PodSampler, pod: Parameters<OnFault>[1], isFull: boolean): boolean {
    const { clock, onFault } = this.context.sinks;
    try {
      if (!sampler.sample(clock.now(), isFull)) return false;
    } catch (error) {
      onFault(error, pod);
      return false;
    }
    if (isFull) this.poller.schedule(sampler.dueAt);
    return true;
  }

  private sample(measured: MeasuredPod, isFull: boolean): boolean {
    if (!this.read(measured.sampler, measured.state.pod, isFull)) return false;
    measured.notifyChanges();
    measured.notifyPace();
    this.disk?.noteSample(measured.state, measured.sampler);
    return true;
  }

  /** Called before the rules hear of a kill, so that its finding can say at once what held the memory. */
  private noteKills(uid: string, ids: string[]): void {
    const measured = this.measured.get(uid);
    const runs = ids.flatMap((id) => measured?.meter.runs.get(id) ?? []);
    if (
      !measured ||
      (runs.length === ids.length && runs.every(({ usage }) => usage.memory)) ||
      !this.sample(measured, true)
    )
      return;
    const { meter } = measured;
    for (const id of ids) if (meter.last) meter.runs.get(id)?.noteMemory(meter.last.pod);
    measured.notifyUsage();
  }

  private finish(measured: MeasuredPod): void {
    const { state, sampler, meter } = measured;
    const isExact = this.sample(measured, true);
    if (!isExact || !isTerminal(state.pod)) meter.close();
    sampler.stop();
    this.measured.delete(state.pod.uid);
    this.finished.add(state);
    if (this.measured.size + this.early.size === 0) this.poller.pause();

    measured.nameRuns();
    measured.nameUnseenRun();
    const runs = [...meter.runs.values()].map(({ usage }) => usage);
    const isWhole = isExact || containerRuns(state.pod).every(({ id }) => meter.runs.get(id)?.usage.ended);
    const isOpaque = measured.isOpaque();
    let logEnds: Map<string, LogEnd> | undefined;
    const node = readNodeSize(this.counters, sampler.path);
    const report = (): void => {
      this.endings.get(report)?.();
      this.endings.delete(report);
      const totals = isWhole && !isOpaque ? meter.last?.pod : undefined;
      const summary = summarize(state, isOpaque ? [] : runs, totals, this.counters.hasExactIo, node, logEnds);
      if (!summary) return;
      const usage = withDisk(summary, state, this.disk?.resultOf(state));
      usage.nodeType = this.context.nodeType?.();
      this.context.observe({ kind: "fact", uid: state.pod.uid, name: "usage", value: usage });
      this.writer.write(state, usage);
    };
    const { config, sinks } = this.context;
    const schedule = (): void => {
      // Other sources may yet learn that it was OOM-killed or evicted, and so did not show all that it needs.
      this.endings.set(report, sinks.clock.after(mayHideEviction(state) ? EVENTS_READ_MS : 0, report));
    };
    if (listFailedByThemselves(state.pod).length === 0 || !mayReadLogEnd(config, state.pod)) {
      schedule();
      return;
    }
    this.endings.set(report, () => {});
    void this.readLogEnds(state).then((ends) => {
      logEnds = ends;
      if (this.endings.has(report)) schedule();
    });
  }

  /** An agent whose steps all succeed never holds the parsers of logs. */
  private async readLogEnds(state: PodState): Promise<Map<string, LogEnd> | undefined> {
    try {
      this.logEnds ??= import("../logs/log-ends.ts").then(({ LogEndReader }) => new LogEndReader(this.context));
      return await (await this.logEnds).read(state);
    } catch (error) {
      this.context.sinks.onFault(error, state.pod);
      return undefined;
    }
  }
}
