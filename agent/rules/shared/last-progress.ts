import type { Config } from "../../../proto/config.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { findProgressSources } from "../../model/policy.ts";
import type { RuleInput } from "../../model/rule.ts";
import type { Symptom } from "../../model/symptom.ts";

export type ProgressFacts = "progress" | "progressLineAgeMs";

/** When the step's progress last changed in any way, if it has reported any. */
export function lastProgressAt({
  facts: { progress, progressLineAgeMs: line },
}: Pick<RuleInput<ProgressFacts>, "facts">): number | undefined {
  return (progress ?? line) && Math.max(progress?.since ?? -Infinity, line ? line.at - line.value : -Infinity);
}

/** For a running pod that new progress would save from being ended. A file or a log that cannot be read may hold some. */
export function endableUnlessProgressing(pod: PodSnapshot, config: Config): Pick<Symptom, "prognosis" | "spared"> {
  if (!findProgressSources(config, pod).isPartial) return { prognosis: "running" };
  return { spared: { code: "work-in-progress", why: "it may be making progress, which this install cannot read" } };
}
