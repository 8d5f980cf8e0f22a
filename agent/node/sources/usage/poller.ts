import { Alarm, type Clock, SECOND } from "../../../base/clock.ts";
import { FAST_MS, type PodSampler } from "./pod-sampler.ts";

/** Caps the node's cost. With more working pods than this, each is sampled less often. */
const SAMPLES_PER_SECOND = 24;

export interface PolledPods {
  samplers(): [uid: string, sampler: PodSampler][];
  sample(uid: string): void;
  /** Called for each pod that was polled, whether or not it was sampled. */
  afterPoll(uid: string): void;
}

/** Polls each pod when it is due, and shares the node's samples among those that want one, the longest waiting first. */
export class Poller {
  private readonly alarm: Alarm;
  private allowance = { samples: SAMPLES_PER_SECOND, at: 0 };

  constructor(
    private readonly clock: Clock,
    private readonly pods: PolledPods,
  ) {
    this.alarm = new Alarm(clock, () => this.poll());
  }

  /** Polls fall on a grid, so that many pods share one wake-up. */
  schedule(at: number): void {
    const gridMs = at - this.clock.now() > FAST_MS ? SECOND : FAST_MS;
    this.alarm.by(Math.max(this.clock.now(), Math.round(at / gridMs) * gridMs));
  }

  pause(): void {
    this.alarm.set(Infinity);
  }

  private poll(): void {
    const now = this.clock.now();
    const { samples, at } = this.allowance;
    this.allowance = {
      samples: Math.min(SAMPLES_PER_SECOND, samples + ((now - at) * SAMPLES_PER_SECOND) / SECOND),
      at: now,
    };
    const all = this.pods.samplers();
    const sampledAt = (sampler: PodSampler): number => sampler.meter.last?.at ?? -Infinity;
    const due = all.filter(([, sampler]) => sampler.dueAt <= now + SECOND / 2);
    const wanting = due.filter(([, sampler]) => sampler.poll(now));
    for (const [uid] of wanting
      .sort(([, a], [, b]) => sampledAt(a) - sampledAt(b))
      .slice(0, Math.floor(this.allowance.samples))) {
      this.allowance.samples -= 1;
      this.pods.sample(uid);
    }
    for (const [uid] of due) this.pods.afterPoll(uid);
    const soonest = all.reduce((due, [, sampler]) => Math.min(due, sampler.dueAt), Infinity);
    if (soonest < Infinity) this.schedule(Math.max(soonest, now + FAST_MS));
  }
}
