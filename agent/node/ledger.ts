import type { Memory } from "../../proto/journal.ts";
import { MINUTE } from "../base/clock.ts";

/** At ten evictions a minute this is 100 minutes of the worst case, and months of the usual one. */
const MAX_STEPS = 1000;

/** What the budgets are spent on. The rules and the journal each keep one, by these same functions. */
export type Ledger = Pick<Memory, "evictions" | "ends">;

export function noteEviction(ledger: Ledger, step: string, uid: string): void {
  const uids = new Set(ledger.evictions[step]).add(uid);
  // Keys keep their order of insertion, so the first is the stalest.
  delete ledger.evictions[step];
  ledger.evictions[step] = [...uids];
  for (const stale of Object.keys(ledger.evictions).slice(0, -MAX_STEPS)) delete ledger.evictions[stale];
}

export function forgetEviction(ledger: Ledger, step: string, uid: string): void {
  const uids = ledger.evictions[step]?.filter((evicted) => evicted !== uid) ?? [];
  if (uids.length > 0) ledger.evictions[step] = uids;
  else delete ledger.evictions[step];
}

export function recentEnds(ledger: Ledger, now: number): number[] {
  return ledger.ends.filter((at) => now - at < MINUTE);
}

export function noteEnd(ledger: Ledger, now: number): void {
  ledger.ends = [...recentEnds(ledger, now), now];
}
