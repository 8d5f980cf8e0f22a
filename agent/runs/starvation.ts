import { plural } from "../base/text.ts";
import { formatSeconds } from "../base/units.ts";
import { cpuStarved, STARVED_FIX } from "../rules/cpu-starved.ts";
import { type FindingAnswer, type StepAnswer, toFindingAnswer } from "./answer.ts";

/** A shorter wait is not why a step was slow. */
const LEAST_SHARE = 0.2;
const LEAST_SECONDS = 2;

/** A note on the ended step that a busy node has slowed most, if there is one. */
export function noteStarvation(steps: StepAnswer[]): FindingAnswer[] {
  const starved = steps.flatMap(({ name, usage, pod }) => {
    const slowed = (usage?.containers ?? []).flatMap(({ cpuWaitSeconds = 0, turnSeconds, seconds = Infinity }) => {
      const ranSeconds = turnSeconds ?? seconds;
      const isSlowed = cpuWaitSeconds >= Math.max(LEAST_SECONDS, LEAST_SHARE * ranSeconds);
      return isSlowed ? Math.min(cpuWaitSeconds, ranSeconds) : [];
    });
    return slowed.length > 0 ? { name, node: pod?.node, seconds: slowed.reduce((a, b) => a + b) } : [];
  });
  const [worst, ...others] = starved.sort((a, b) => b.seconds - a.seconds);
  if (!worst) return [];
  const summary =
    `step "${worst.name}" was slow because its node${worst.node ? `, ${worst.node},` : ""} was busy. ` +
    `It waited ${formatSeconds(worst.seconds)} for CPU, apart from any CPU limit of its own.` +
    (others.length > 0 ? ` ${plural(others.length, "other step")} waited too.` : "");
  const { reason } = cpuStarved;
  return [toFindingAnswer({ reason, class: cpuStarved.class, key: reason, summary, fix: STARVED_FIX })];
}
