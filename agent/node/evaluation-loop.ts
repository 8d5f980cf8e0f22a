import type { Conclusion } from "../../proto/journal.ts";
import type { Observation } from "../../proto/observation.ts";
import { Alarm, type Clock } from "../base/clock.ts";
import type { OnFault } from "../base/errors.ts";
import type { Evaluator } from "./core/evaluator.ts";
import type { PodState } from "./core/pod-state.ts";
import type { Journal } from "./journal/journal.ts";

export interface PassListener {
  /** Each pod that the rules have looked at, with what they concluded of it. */
  pod(state: PodState, conclusions: readonly Conclusion[]): void;
  node(conclusion: Conclusion): void;
}

/** Runs the pure rules against the real clock, and journals all that goes in and comes out. */
export class EvaluationLoop {
  private readonly alarm: Alarm;
  /** Observations that arrive together share one time with the pass after them, so that a replay sees the same. */
  private burstAt: number | undefined;

  constructor(
    private readonly evaluator: Evaluator,
    private readonly journal: Pick<Journal, "append">,
    private readonly clock: Clock,
    private readonly onFault: OnFault,
    private readonly listener: PassListener,
  ) {
    this.alarm = new Alarm(clock, () => this.beginBurst());
  }

  observe(observation: Observation): void {
    const at = this.beginBurst();
    this.journal.append(observation, at);
    this.evaluator.observe(observation, at);
  }

  stop(): void {
    this.alarm.set(Infinity);
  }

  private beginBurst(): number {
    if (this.burstAt === undefined) queueMicrotask(() => this.pass());
    this.burstAt ??= this.clock.now();
    return this.burstAt;
  }

  private pass(): void {
    const at = this.burstAt ?? this.clock.now();
    this.burstAt = undefined;
    const { conclusions, pods } = this.evaluator.pass(at);
    for (const conclusion of conclusions) this.journal.append(conclusion, at);
    this.alarm.set(this.evaluator.wakeAt);
    const byPod = Map.groupBy(conclusions, ({ uid }) => uid);
    for (const conclusion of byPod.get(undefined) ?? []) this.listener.node(conclusion);
    for (const state of pods) {
      try {
        this.listener.pod(state, byPod.get(state.pod.uid) ?? []);
      } catch (error) {
        this.onFault(error, state.pod);
      }
    }
  }
}
