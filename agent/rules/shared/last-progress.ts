import type { RuleInput } from "../../core/rule.ts";

export type ProgressFacts = "progress" | "progressLineAgeMs";

/** When the step's progress last changed in any way, if it has reported any. */
export function lastProgressAt({
  facts: { progress, progressLineAgeMs: line },
}: Pick<RuleInput<ProgressFacts>, "facts">): number | undefined {
  return progress && Math.max(progress.since, line ? line.at - line.value : -Infinity);
}
