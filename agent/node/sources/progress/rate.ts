import type { StepStatus } from "../../../../proto/status.ts";
import { SECOND } from "../../../base/clock.ts";

const MAX_SAMPLES = 8;

/** How fast one step is going, by its last few readings. */
export class ProgressRate {
  private samples: { done: number; total: number; at: number }[] = [];

  add(value: string, at: number): void {
    const [done = 0, total = 1] = value.split("/").map(Number);
    const last = this.samples.at(-1);
    const hasStartedOver = last !== undefined && (last.total !== total || last.done > done);
    this.samples = [...(hasStartedOver ? [] : this.samples.slice(1 - MAX_SAMPLES)), { done, total, at }];
  }

  estimate(now: number): StepStatus["progress"] {
    const [first] = this.samples;
    const last = this.samples.at(-1);
    if (!first || !last) return undefined;
    const { done, total } = last;
    if (last.at === first.at || done === first.done) return { done, total };
    // If the next value is overdue, the estimate slows down.
    const usualGapMs = (last.at - first.at) / (this.samples.length - 1);
    const perMs = (done - first.done) / (Math.max(last.at, now - usualGapMs) - first.at);
    return { done, total, perSecond: perMs * SECOND, leftMs: Math.round((total - done) / perMs) };
  }
}
