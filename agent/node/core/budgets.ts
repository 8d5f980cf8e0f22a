import type { Checkpoint } from "../../../proto/journal.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { MINUTE } from "../../base/clock.ts";
import type { EngineBehaviour } from "../../model/engine.ts";

/** At ten evictions a minute this is 100 minutes of the worst case, and months of the usual one. */
const MAX_STEPS = 1000;

/** The evictions and endings that count against the limits. The core and the journal each keep a copy. */
export type Budgets = Pick<Checkpoint, "evictions" | "ends">;

export function noteEviction(budgets: Budgets, step: string, uid: string): void {
  const uids = new Set(budgets.evictions[step]).add(uid);
  // Keys keep their order of insertion, so the first is the oldest.
  delete budgets.evictions[step];
  budgets.evictions[step] = [...uids];
  for (const stale of Object.keys(budgets.evictions).slice(0, -MAX_STEPS)) delete budgets.evictions[stale];
}

export function forgetEviction(budgets: Budgets, step: string, uid: string): void {
  const uids = budgets.evictions[step]?.filter((evicted) => evicted !== uid) ?? [];
  if (uids.length > 0) budgets.evictions[step] = uids;
  else delete budgets.evictions[step];
}

/** Once a step has failed for good, any later pod of it is a manual retry. An evicted pod can show as Failed too. */
export function renewIfFailed(budgets: Budgets, pod: PodSnapshot, { failureEndsStep }: EngineBehaviour): void {
  if (failureEndsStep && pod.phase === "Failed" && !pod.deletion) delete budgets.evictions[pod.step];
}

export function recentEnds(budgets: Budgets, now: number): number[] {
  return budgets.ends.filter((at) => now - at < MINUTE);
}

export function noteEnd(budgets: Budgets, now: number): void {
  budgets.ends = [...recentEnds(budgets, now), now];
}
