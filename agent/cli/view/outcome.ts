import { MINUTE, SECOND } from "../../base/clock.ts";
import { plural } from "../../base/text.ts";
import { formatRoughly } from "../../base/units.ts";
import { isCause } from "../../model/causes/cause.ts";
import { hasEnded } from "../../model/run.ts";
import type { Answer, StepAnswer } from "../../runs/answer.ts";
import type { Style } from "./terminal.ts";
import { ageOf, VERDICT_STYLES } from "./verdict.ts";

export function styleVerdict({ verdict, trouble }: Answer): Style {
  return trouble && (verdict === "running" || verdict === "succeeded") ? "yellow" : VERDICT_STYLES[verdict];
}

/** What follows the verdict. */
export function describeOutcome(answer: Answer, nowMs: number): string {
  const { verdict, latestRun, trouble, history } = answer;
  const setbacks = history.filter(({ excuse, cause }) => excuse === "retried" && !isCause(cause, "PodGone"));
  const evictions = setbacks.filter(({ evicted }) => evicted).length;
  const counts = [
    setbacks.length > evictions && plural(setbacks.length - evictions, "failed attempt"),
    evictions > 0 && plural(evictions, "eviction"),
  ].filter(Boolean);
  const isWell = verdict === "running" || verdict === "succeeded";
  const isKilled = answer.steps.some(
    ({ cause, verdict }) => cause && (verdict !== "failed" || answer.verdict === "running"),
  );
  const remarks = [
    duration(answer, nowMs),
    isWell && trouble && `, but some of its work ${isKilled ? "was killed" : "is missing"}`,
    verdict === "succeeded" && !trouble && counts.length > 0 && `, after ${counts.join(" and ")}`,
    latestRun && ` (its latest run, ${latestRun.kind} ${latestRun.name})`,
    answer.partOf && ` (part of ${answer.partOf})`,
    answer.recorded
      ? ` (from history${answer.deleted ? "; it has been deleted" : ""})`
      : answer.deleted && " (it has been deleted)",
  ];
  return describeAge(answer, nowMs) + remarks.filter(Boolean).join("");
}

/** A run that runs has its duration in its age already, and so does one that has waited from its start. */
function duration({ verdict, since, timing }: Answer, nowMs: number): string {
  if (!timing || verdict === "running") return "";
  const ranMs = timing.seconds * SECOND;
  if (hasEnded({ verdict })) return ` (took ${formatRoughly(ranMs)})`;
  return ranMs - (nowMs - Date.parse(since ?? "")) >= MINUTE ? ` (started ${formatRoughly(ranMs)} ago)` : "";
}

export function describeAge({ verdict, since }: Pick<StepAnswer, "verdict" | "since">, nowMs: number): string {
  const age = ageOf(since, nowMs);
  return !age ? "" : hasEnded({ verdict }) ? ` ${age} ago` : ` for ${age}`;
}
