import type { FactObservation } from "../../../proto/observation.ts";
import { doubling, jitter } from "../../base/backoff.ts";
import { Alarm, type Clock, MINUTE, SECOND } from "../../base/clock.ts";
import type { OnFault } from "../../base/errors.ts";
import type { PodState } from "../core/pod-state.ts";
import type { Probe } from "./probe.ts";

/** The least time between two reads for one pod, even if a rule asks again at once. */
const LEAST_GAP_MS = 200;
const MAX_IN_FLIGHT = 2;

interface ScheduledRead {
  state: PodState;
  topic?: string;
  /** When the topic came up, or was last read. */
  from: number;
  readAt: number;
  reads: number;
  failures: number;
  notBefore: number;
  dueAt: number;
  busy: boolean;
}

/** Runs one probe for every pod that needs it, the longest overdue first. */
export class Prober {
  private readonly schedule = new Map<string, ScheduledRead>();
  private readonly alarm: Alarm;
  private opensAt = -Infinity;
  private inFlight = 0;

  constructor(
    private readonly probe: Probe,
    private readonly clock: Clock,
    private readonly observe: (observation: FactObservation) => void,
    private readonly onFault: OnFault,
  ) {
    this.alarm = new Alarm(clock, () => this.serve());
  }

  /** Called whenever the rules have looked at the pod. */
  review(state: PodState): void {
    const { uid } = state.pod;
    const now = this.clock.now();
    const topic = this.probe.schedule?.topic(state);
    if (state.gone || (topic === undefined && !this.isNeeded(state))) {
      this.schedule.delete(uid);
      return;
    }
    const readAt = state.facts[this.probe.name]?.at ?? -Infinity;
    const fresh = { state, topic, from: now, readAt, reads: 0, failures: 0, notBefore: now, dueAt: now, busy: false };
    const scheduled = this.schedule.getOrInsert(uid, fresh);
    if (scheduled.topic !== topic) Object.assign(scheduled, { topic, from: now, reads: 0 });
    this.plan(scheduled);
  }

  stop(): void {
    this.opensAt = Infinity;
    this.alarm.set(Infinity);
  }

  private isNeeded(state: PodState): boolean {
    return state.needs.includes(this.probe.name);
  }

  private plan(scheduled: ScheduledRead): void {
    const { state, topic, from, reads, readAt, notBefore, busy } = scheduled;
    const gapMs = topic === undefined ? undefined : this.probe.schedule?.gapMs(state, reads);
    const gridMs = this.probe.schedule?.gridMs?.(state);
    const plannedAt = from + (gapMs ?? Infinity);
    const alignedAt = gridMs ? Math.ceil(plannedAt / gridMs) * gridMs : plannedAt;
    const wantedAt = this.isNeeded(state) ? readAt + LEAST_GAP_MS : alignedAt;
    scheduled.dueAt = busy ? Infinity : Math.max(wantedAt, notBefore);
    this.alarm.by(Math.max(scheduled.dueAt, this.opensAt));
  }

  private serve(): void {
    const now = this.clock.now();
    const { perSecond } = this.probe;
    const due = [...this.schedule.values()].filter(({ dueAt }) => dueAt <= now).sort((a, b) => a.dueAt - b.dueAt);
    for (const scheduled of due) {
      if (perSecond && this.inFlight >= MAX_IN_FLIGHT) return;
      if (now < this.opensAt) break;
      if (perSecond) this.opensAt = now + SECOND / perSecond;
      void this.read(scheduled);
    }
    const soonest = this.schedule.values().reduce((at, { dueAt }) => Math.min(at, dueAt), Infinity);
    this.alarm.set(Math.max(soonest, this.opensAt));
  }

  private async read(scheduled: ScheduledRead): Promise<void> {
    const { state } = scheduled;
    const { name } = this.probe;
    Object.assign(scheduled, { busy: true, dueAt: Infinity });
    this.inFlight += 1;
    const value = await Promise.try(() => this.probe.read(state)).catch((error) => void this.onFault(error, state.pod));
    this.inFlight -= 1;
    const now = this.clock.now();
    scheduled.busy = false;
    if (value === undefined) {
      scheduled.failures += 1;
      scheduled.notBefore = now + jitter(doubling(scheduled.failures, 4 * SECOND, MINUTE));
    } else {
      Object.assign(scheduled, { failures: 0, reads: scheduled.reads + 1, from: now, readAt: now });
      // A rule may go by when a fact was read, so the first reading of a topic is told even if it is unchanged.
      const isNews = scheduled.reads === 1 || this.isNeeded(state) || !Bun.deepEquals(value, state.facts[name]?.value);
      if (isNews && !state.gone) this.observe({ kind: "fact", uid: state.pod.uid, name, value } as FactObservation);
    }
    this.plan(scheduled);
    if (this.probe.perSecond) this.alarm.by(this.opensAt);
  }
}
