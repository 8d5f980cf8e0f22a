import type { Facts } from "../../../../proto/observation.ts";
import type { Counters } from "./counters.ts";
import type { Pressure } from "./pressure.ts";
import { PressureMeter } from "./pressure-meter.ts";
import { isFarBelow, type Lull, RunMeter, ZERO } from "./run-meter.ts";

/** Stands for a container that came and went between two samples, until the pod's status names it. */
export const UNSEEN = "unseen";
/** Less than this of unexplained CPU time is only the skew between two reads. */
const NOISE_CPU_MS = 20;
/** More than it takes to start an ordinary sandbox. */
const SANDBOX_CPU_MS = 200;
/** A removed cgroup's last changes can take this long to reach its parent's `memory.stat`. */
const STATS_LAG_MS = 2000;
const MAX_ENDED_RUNS = 200;
const ADDITIVE = [
  "cpuMs",
  "heldBytes",
  "sharedBytes",
  "cacheBytes",
  "chargedBytes",
  "faultedBytes",
  "rereadBytes",
  "readBytes",
  "writtenBytes",
] as const;

export interface PodSample {
  pod: Counters;
  /** By container id, the sandbox among them. */
  containers: Map<string, Counters>;
  nodeHugeBytes: number;
  at: number;
  lull?: Lull;
  /** The pod's. A pod that has hardly run is spared this read. */
  pressure?: Pressure;
}

/**
 * Turns the samples of a pod's cgroups into each container's usage. A container's cgroup goes when it exits, but the
 * pod's keeps the totals. So its last interval is what the pod gained, less what the other containers did.
 */
export class PodMeter {
  readonly runs = new Map<string, RunMeter>();
  readonly pressure = new PressureMeter();
  last: PodSample | undefined;
  /** The run that ended last, while the pod's counters may still lack some of its page faults. */
  private unsettled: { run: RunMeter; endedAt: number } | undefined;

  /** `earlier` is given for a pod that was already running when the agent started. */
  constructor(private readonly earlier: Facts["usageSoFar"] | undefined) {
    for (const [id, usage] of Object.entries(earlier ?? {}))
      this.runs.set(id, new RunMeter(ZERO, 0, structuredClone(usage)));
  }

  add(sample: PodSample): void {
    const before = this.last ?? (this.earlier ? this.resume(sample) : { ...sample, pod: ZERO, containers: new Map() });
    const hugeBytes = Math.max(0, sample.nodeHugeBytes - before.nodeHugeBytes);
    const gone = [...before.containers.keys()].filter((id) => !sample.containers.has(id));
    const rest = restOf(before, sample);
    this.unsettled?.run.addLateFaults(rest.faultedBytes);
    if (this.unsettled && sample.at - this.unsettled.endedAt > STATS_LAG_MS) this.unsettled = undefined;
    for (const [id, counters] of sample.containers) {
      const run = this.runs.get(id) ?? new RunMeter(ZERO, sample.at);
      this.runs.set(id, run);
      run.add(
        withPodThrottling(counters, run.last.counters, before.containers.get(id), before.pod, sample.pod),
        sample.at,
        hugeBytes,
        sample.lull,
      );
    }
    if (gone.length === 0 && rest.cpuMs > NOISE_CPU_MS && !this.runs.has(UNSEEN)) {
      this.runs.set(UNSEEN, new RunMeter(ZERO, sample.at));
      gone.push(UNSEEN);
    }
    for (const id of gone) {
      const run = this.runs.get(id) as RunMeter;
      if (gone.length === 1) addLastInterval(run, rest, before, sample, hugeBytes);
      else if (rest.cpuMs > NOISE_CPU_MS) markCutShort(run);
      if (gone.length === 1) this.unsettled = { run, endedAt: sample.at };
      run.usage.ended = true;
      run.noteMemory(sample.pod);
    }
    this.noteEarlierContainers(sample, gone.length > 0);
    if (sample.pressure)
      this.pressure.add(sample.pressure, this.runs, new Map([...sample.containers, ["pod", sample.pod]]), sample.at);
    this.last = sample;
    if (gone.length > 0) this.dropOldRuns();
  }

  /** Whether the named containers' cgroups account for the pod's work. Under Kata or gVisor they do not. */
  get showsContainers(): boolean {
    const named = [...this.runs].filter(([id, { usage }]) => usage.name && id !== UNSEEN);
    const namedMs = named.reduce((sum, [, { usage }]) => sum + (usage.cpuSeconds ?? 0) * 1000, 0);
    return (this.last?.pod.cpuMs ?? 0) - namedMs <= Math.max(namedMs, SANDBOX_CPU_MS);
  }

  /** For when the pod's cgroup has gone unseen, so that the last interval of what still ran is lost. */
  close(): void {
    for (const run of this.runs.values()) if (!run.usage.ended) markCutShort(run);
  }

  /** Tells the running containers what those that have ended mean for them. */
  private noteEarlierContainers(sample: PodSample, hasOneEnded: boolean): void {
    const { containers } = sample;
    const leftBytes = countLeftBytes(sample);
    const hasEarlier = this.runs.size > containers.size;
    for (const id of containers.keys()) {
      const { usage } = this.runs.get(id) as RunMeter;
      if (hasOneEnded) usage.waitedMs = usage.observedMs;
      if (hasEarlier && leftBytes > (usage.leftBytes ?? 0)) usage.leftBytes = leftBytes;
    }
  }

  private resume(sample: PodSample): PodSample {
    for (const [id, run] of this.runs) {
      if (sample.containers.has(id) || run.usage.ended) continue;
      markCutShort(run);
      run.usage.ended = true;
    }
    for (const [id, counters] of sample.containers)
      this.runs.set(id, new RunMeter(counters, sample.at, this.runs.get(id)?.usage));
    return sample;
  }

  /** A container that restarts without end has a new id each time. */
  private dropOldRuns(): void {
    const ended = [...this.runs].filter(([, { usage }]) => usage.ended);
    for (const [id, { usage }] of ended.slice(0, -MAX_ENDED_RUNS)) {
      this.runs.delete(id);
      ended
        .findLast(([, later]) => later.usage.name === usage.name)?.[1]
        .markLowerBounds("peakBytes", "peakWithCacheBytes", "cpuSeconds");
    }
  }
}

/** Shared memory that no container holds was left by one that has ended, even if that came and went between two samples. */
export function countLeftBytes({ pod, containers }: PodSample): number {
  return containers.values().reduce((rest, { sharedBytes }) => rest - sharedBytes, pod.sharedBytes);
}

function markCutShort(run: RunMeter): void {
  run.markLowerBounds("peakBytes", "peakWithCacheBytes", "cpuSeconds", "peakCores", "readBytes", "writtenBytes");
}

/** What the pod gained between two samples that its remaining containers do not account for. */
function restOf(before: PodSample, now: PodSample): Counters {
  const rest = { ...ZERO };
  for (const name of ADDITIVE) {
    rest[name] = now.pod[name] - before.pod[name];
    for (const [id, counters] of now.containers)
      rest[name] -= counters[name] - (before.containers.get(id) ?? ZERO)[name];
  }
  return rest;
}

/** The pod's own CPU limit, which is the sum of its containers' or a pod-level one, can stop a container first. */
function withPodThrottling(
  now: Counters,
  metered: Counters,
  before: Counters = ZERO,
  podBefore: Counters,
  pod: Counters,
): Counters {
  const isMainUser = now.cpuMs - before.cpuMs >= 0.5 * (pod.cpuMs - podBefore.cpuMs);
  const gainedMs = Math.max(
    now.throttledMs - before.throttledMs,
    isMainUser ? pod.throttledMs - podBefore.throttledMs : 0,
  );
  return { ...now, throttledMs: metered.throttledMs + gainedMs };
}

function addLastInterval(run: RunMeter, rest: Counters, before: PodSample, now: PodSample, hugeBytes: number): void {
  const last = run.last.counters;
  const counters: Counters = { ...last, lacksIo: now.pod.lacksIo };
  for (const name of ADDITIVE) counters[name] += rest[name];
  counters.cpuMs = Math.max(counters.cpuMs, last.cpuMs);
  // Its own count of throttled periods has gone with it. They are taken to have gone on at the rate seen so far.
  const { throttledMs, observedMs } = run.usage;
  const elapsedMs = now.at - run.last.at;
  counters.throttledMs += Math.max(
    now.pod.throttledMs - before.pod.throttledMs,
    observedMs > 0 ? (elapsedMs * throttledMs) / observedMs : 0,
  );

  const podPeak = now.pod.peakChargedBytes;
  const others = [before.pod.chargedBytes - last.chargedBytes, now.pod.chargedBytes - counters.chargedBytes];
  const hasRisen = podPeak !== undefined && podPeak > (before.pod.peakChargedBytes ?? 0);
  const ownPeak = hasRisen ? podPeak - Math.max(...others) - burstsOfOthers(before, now) : 0;
  const estimate = Math.max(last.peakChargedBytes ?? 0, ownPeak, counters.chargedBytes);
  // A little more than its limit is the skew between reads. Far more means that the limit has been raised since.
  const { limitBytes = Infinity } = last;
  const peak = isFarBelow(limitBytes, estimate) ? estimate : Math.min(limitBytes, estimate);
  counters.peakChargedBytes = podPeak === undefined ? undefined : peak;
  run.add(counters, now.at, hugeBytes, now.lull);

  // A burst below the pod's earlier peak leaves no trace but its page faults.
  const allocated = Math.max(0, rest.faultedBytes) + Math.max(0, rest.chargedBytes) + hugeBytes;
  const mostCharged = Math.min((podPeak ?? Infinity) - Math.min(...others), last.chargedBytes + allocated);
  if (isFarBelow(peak, mostCharged)) run.markLowerBounds("peakBytes", "peakWithCacheBytes");
}

/** By how much the remaining containers may have exceeded what the two samples show of them. */
function burstsOfOthers(before: PodSample, now: PodSample): number {
  let bytes = 0;
  for (const [id, { peakChargedBytes = 0, chargedBytes }] of now.containers) {
    const earlier = before.containers.get(id) ?? ZERO;
    if (peakChargedBytes > (earlier.peakChargedBytes ?? 0))
      bytes += peakChargedBytes - Math.max(chargedBytes, earlier.chargedBytes);
  }
  return Math.max(0, bytes);
}
