import type { StoredFinding } from "../../../proto/findings.ts";
import { findingKey, type PodState, type Tracked } from "./pod-state.ts";

const MAX_CLEARED = 10;

export function mostSevereFirst(state: Readonly<PodState>): Tracked[] {
  return [...state.tracked.values()].sort((a, b) => (b.rule?.severity ?? 0) - (a.rule?.severity ?? 0));
}

/** A pod's current findings, most severe first. */
export function findingsOf(state: PodState): StoredFinding[] {
  return mostSevereFirst(state).flatMap((tracked) => tracked.finding ?? []);
}

/** Of earlier findings, the last few that are no longer current, each in its latest wording. */
export function clearedOf(
  earlier: readonly StoredFinding[],
  current: readonly StoredFinding[],
): StoredFinding[] | undefined {
  const byKey = new Map(earlier.map((finding) => [findingKey(finding), finding]));
  for (const finding of current) byKey.delete(findingKey(finding));
  return byKey.size > 0 ? [...byKey.values()].slice(-MAX_CLEARED) : undefined;
}
