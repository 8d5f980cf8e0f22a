import type { Facts } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import type { StepStatus } from "../../../../proto/status.ts";
import { Alarm, type Cancel, SECOND } from "../../../base/clock.ts";
import type { OnFault } from "../../../base/errors.ts";
import { isTerminal } from "../../../model/pod.ts";
import { findKills } from "../../../sizing/need.ts";
import type { PodState } from "../../core/pod-state.ts";
import { UsageWriter } from "../../sinks/usage-writer.ts";
import { containerRuns } from "../cgroups/container-runs.ts";
import { mayHideEviction } from "../events/events-probe.ts";
import type { Reader, SourceContext } from "../source.ts";
import type { CounterReader } from "./counters.ts";
import { readNodeSize } from "./node-size.ts";
import { PodMeter, UNSEEN } from "./pod-meter.ts";
import { FAST_MS, PodSampler } from "./pod-sampler.ts";
import { summarize } from "./summary.ts";

/** Caps the node's cost. With more working pods than this, each is sampled less often. */
const SAMPLES_PER_SECOND = 24;
/** A growing peak is journalled at most this often. */
const JOURNAL_GAP_MS = 5 * SECOND;
const EVENTS_READ_MS = 3 * SECOND;

interface MeasuredPod {
  state: PodState;
  pod?: PodSnapshot;
  sampler: PodSampler;
  /** What `usageSoFar` last said: when, the sum of the peaks, and how often a run had begun or ended. */
  notified: { at: number; peakBytes: number; changes: number };
  pace: Facts["pace"];
}

/** Measures every step, tells the rules how it runs, and reports its usage when it ends. */
export class UsageReader implements Reader {
  private readonly measured = new Map<string, MeasuredPod>();
  /** The pods that are measured before the watch has shown them. Nothing is reported until it does. */
  private readonly early = new Map<string, PodSampler>();
  private readonly finished = new WeakSet<PodState>();
  /** The reports of ended steps that are about to be made, each with its timer. */
  private readonly endings = new Map<() => void, Cancel>();
  private readonly writer: UsageWriter;
  private readonly alarm: Alarm;
  private allowance = { samples: SAMPLES_PER_SECOND, at: 0 };

  constructor(
    private readonly context: SourceContext,
    private readonly counters: CounterReader,
  ) {
    this.writer = new UsageWriter(context.sinks);
    this.alarm = new Alarm(context.sinks.clock, () => this.poll());
    context.cgroups.subscribeToKills((uid, ids) => this.noteKills(uid, ids));
  }

  review(state: PodState): void {
    if (this.finished.has(state)) return;
    const { pod, gone } = state;
    const measured = this.measured.get(pod.uid) ?? this.follow(state);
    if (measured) this.rememberKills(measured);
    if (!measured || (measured.pod === pod && !gone)) return;
    measured.pod = pod;
    if (gone || isTerminal(pod)) this.finish(measured);
    else {
      if (!this.isCurrent(measured)) this.sample(measured, true);
      this.nameRuns(measured);
    }
  }

  beginEarly(uid: string): void {
    const sampler = this.createSampler(uid, new PodMeter(undefined));
    this.early.set(uid, sampler);
    this.sampleByUid(uid, true);
    this.schedule(sampler.dueAt);
  }

  endEarly(uid: string): void {
    this.early.get(uid)?.stop();
    this.early.delete(uid);
  }

  statusOf(uid: string): Partial<StepStatus> {
    const measured = this.measured.get(uid);
    if (!measured || !this.sample(measured, true)) return {};
    const { last, runs } = measured.sampler.meter;
    const rates = [...runs.values()].flatMap(({ cores, usage }) => (usage.ended ? [] : (cores ?? [])));
    const cores = rates.length > 0 ? Number(rates.reduce((a, b) => a + b).toFixed(3)) : undefined;
    return { usage: { memoryBytes: last?.pod.heldBytes ?? 0, cores } };
  }

  /** Journals every step's figures for the agent's next run. */
  flush(): Promise<void> {
    this.alarm.set(Infinity);
    for (const measured of this.measured.values()) if (this.sample(measured, true)) this.notifyUsage(measured);
    for (const report of this.endings.keys()) report();
    return this.writer.settled();
  }

  stop(): void {
    this.alarm.set(Infinity);
    for (const [, sampler] of this.samplers()) sampler.stop();
    for (const cancel of this.endings.values()) cancel();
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
    const measured: MeasuredPod = { state, sampler, notified: { at: -Infinity, peakBytes: 0, changes: 0 }, pace: {} };
    this.early.delete(pod.uid);
    this.measured.set(pod.uid, measured);
    this.schedule(sampler.dueAt);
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

  /** Whether the latest sample agrees with the status on which containers run. Without inotify it may not. */
  private isCurrent({ state, sampler: { meter } }: MeasuredPod): boolean {
    return containerRuns(state.pod).every(
      ({ id, ended }) => !!meter.last?.containers.has(id) !== ended || meter.runs.get(id)?.usage.ended,
    );
  }

  /** Polls fall on a grid, so that many pods share one wake-up. */
  private schedule(at: number): void {
    const gridMs = at - this.context.sinks.clock.now() > FAST_MS ? SECOND : FAST_MS;
    this.alarm.by(Math.max(this.context.sinks.clock.now(), Math.round(at / gridMs) * gridMs));
  }

  private poll(): void {
    const now = this.context.sinks.clock.now();
    const { samples, at } = this.allowance;
    this.allowance = {
      samples: Math.min(SAMPLES_PER_SECOND, samples + ((now - at) * SAMPLES_PER_SECOND) / SECOND),
      at: now,
    };
    const all = this.samplers();
    const sampledAt = (sampler: PodSampler): number => sampler.meter.last?.at ?? -Infinity;
    const due = all.filter(([, sampler]) => sampler.dueAt <= now + SECOND / 2);
    const wanting = due.filter(([, sampler]) => sampler.poll(now));
    for (const [uid] of wanting
      .sort(([, a], [, b]) => sampledAt(a) - sampledAt(b))
      .slice(0, Math.floor(this.allowance.samples))) {
      this.allowance.samples -= 1;
      this.sampleByUid(uid, false);
    }
    // A step that has grown and then fallen quiet may get no further sample for a long time.
    for (const measured of due.flatMap(([uid]) => this.measured.get(uid) ?? [])) this.notifyChanges(measured, now);
    const soonest = all.reduce((due, [, sampler]) => Math.min(due, sampler.dueAt), Infinity);
    if (soonest < Infinity) this.schedule(Math.max(soonest, now + FAST_MS));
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
    if (isFull) this.schedule(sampler.dueAt);
    return true;
  }

  private sample(measured: MeasuredPod, isFull: boolean): boolean {
    const { sinks, observe } = this.context;
    const { state, sampler } = measured;
    if (!this.read(sampler, state.pod, isFull)) return false;
    this.notifyChanges(measured, sinks.clock.now());

    const paces = [...sampler.meter.runs].flatMap(([id, { pace, usage }]) =>
      pace && !usage.ended ? [[id, pace] as const] : [],
    );
    const pace = Object.fromEntries(this.isOpaque(measured) ? [] : paces);
    if (!Bun.deepEquals(pace, measured.pace)) observe({ kind: "fact", uid: state.pod.uid, name: "pace", value: pace });
    measured.pace = pace;
    return true;
  }

  private isOpaque(measured: MeasuredPod): boolean {
    if (!measured.state.pod.hasRuntimeClass) return false;
    this.nameRuns(measured);
    return !measured.sampler.meter.showsContainers;
  }

  /** Called before the rules hear of a kill, so that its finding can say at once what held the memory. */
  private noteKills(uid: string, ids: string[]): void {
    const measured = this.measured.get(uid);
    const runs = ids.flatMap((id) => measured?.sampler.meter.runs.get(id) ?? []);
    if (
      !measured ||
      (runs.length === ids.length && runs.every(({ usage }) => usage.memory)) ||
      !this.sample(measured, true)
    )
      return;
    const { meter } = measured.sampler;
    for (const id of ids) if (meter.last) meter.runs.get(id)?.noteMemory(meter.last.pod);
    this.notifyUsage(measured);
  }

  /** The status shows only a container's last two runs, and may show neither once its pod is being deleted. */
  private rememberKills(measured: MeasuredPod): void {
    const { state, sampler } = measured;
    let hasChanged = false;
    for (const [id, bytes] of state.pod.containers.flatMap((container) => [...findKills(state, container)])) {
      const usage = sampler.meter.runs.get(id)?.usage;
      if (!usage || usage.killedAtBytes === bytes) continue;
      usage.killedAtBytes = bytes;
      hasChanged = true;
    }
    if (hasChanged) this.notifyUsage(measured);
  }

  private notifyChanges(measured: MeasuredPod, now: number): void {
    const { notified, sampler } = measured;
    const { peakBytes, changes } = markOf(sampler.meter, now);
    const mayNotify = now - notified.at >= JOURNAL_GAP_MS || isTerminal(measured.state.pod);
    if (changes !== notified.changes || (peakBytes > notified.peakBytes * 1.05 && mayNotify))
      this.notifyUsage(measured);
  }

  private notifyUsage(measured: MeasuredPod): void {
    const { sinks, observe } = this.context;
    const { state, sampler } = measured;
    this.nameRuns(measured);
    measured.notified = markOf(sampler.meter, sinks.clock.now());
    const value = Object.fromEntries([...sampler.meter.runs].map(([id, { usage }]) => [id, structuredClone(usage)]));
    if (!state.gone) observe({ kind: "fact", uid: state.pod.uid, name: "usageSoFar", value });
  }

  /** The status shows only a container's last two ids, so each run is named while it can be. */
  private nameRuns({ state: { pod }, sampler: { meter } }: MeasuredPod): void {
    for (const { name, id, previous } of pod.containers) {
      for (const run of [id, previous?.id].flatMap((one) => meter.runs.get(one ?? "") ?? [])) run.usage.name = name;
    }
  }

  private finish(measured: MeasuredPod): void {
    const { state, sampler } = measured;
    const { meter } = sampler;
    const isExact = this.sample(measured, true);
    if (!isExact || !isTerminal(state.pod)) meter.close();
    sampler.stop();
    this.measured.delete(state.pod.uid);
    this.finished.add(state);
    if (this.measured.size + this.early.size === 0) this.alarm.set(Infinity);

    this.nameRuns(measured);
    const [missed, ...others] = state.pod.containers.filter(({ id }) => id && !meter.runs.has(id));
    const unseen = meter.runs.get(UNSEEN);
    if (unseen && missed && others.length === 0) {
      unseen.usage.name = missed.name;
      this.notifyUsage(measured);
    }
    const runs = [...meter.runs.values()].map(({ usage }) => usage);
    const isWhole = isExact || containerRuns(state.pod).every(({ id }) => meter.runs.get(id)?.usage.ended);
    if (this.isOpaque(measured)) return;
    const node = readNodeSize(this.counters, sampler.path);
    const report = (): void => {
      this.endings.get(report)?.();
      this.endings.delete(report);
      const usage = summarize(state, runs, isWhole ? meter.last?.pod : undefined, this.counters.hasExactIo, node);
      if (!usage) return;
      this.context.observe({ kind: "fact", uid: state.pod.uid, name: "usage", value: usage });
      this.writer.write(state, usage);
    };
    // Other sources may yet learn that it was OOM-killed or evicted, and so did not show all that it needs.
    this.endings.set(report, this.context.sinks.clock.after(mayHideEviction(state) ? EVENTS_READ_MS : 0, report));
  }
}

function markOf({ runs }: PodMeter, at: number): MeasuredPod["notified"] {
  const usages = [...runs.values()].map(({ usage }) => usage);
  return {
    at,
    peakBytes: usages.reduce((sum, { peakBytes = 0 }) => sum + peakBytes, 0),
    changes: usages.length + usages.filter(({ ended }) => ended).length,
  };
}
