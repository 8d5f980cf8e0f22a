import * as v from "valibot";
import type { Reach } from "../../proto/history.ts";
import { parseAnnotation } from "../base/annotation.ts";
import { measureUnion, msOf } from "../base/time.ts";
import { formatRoughly } from "../base/units.ts";
import type { OpenGap } from "./answer.ts";
import { TIME } from "./run-record.ts";

const schema = v.object({
  ...{ completeSince: TIME, failuresSince: TIME, checkedAt: TIME, nextCheckBy: TIME },
  ...{ forgottenUntil: v.optional(TIME), totalsSince: v.optional(TIME) },
  gaps: v.array(v.object({ from: TIME, to: TIME })),
});

export function readReach(annotation: string | undefined): Reach | undefined {
  return parseAnnotation(schema, annotation);
}

/** History is whole only as far back as that of every template in `asked`. Any template may know of a gap or a check. */
export function joinReaches(all: Reach[], asked: Reach[]): Reach | undefined {
  const latest = (reaches: Reach[], key: Exclude<keyof Reach, "gaps" | "forgottenUntil" | "totalsSince">): string =>
    reaches.map((reach) => reach[key]).reduce((a, b) => ((msOf(a) ?? 0) >= (msOf(b) ?? 0) ? a : b));
  if (asked.length === 0) return undefined;
  const gaps = new Map(all.flatMap((reach) => reach.gaps).map((gap) => [gap.from, gap]));
  const forgotten = (asked.length < all.length ? [] : all).flatMap(({ forgottenUntil, ...reach }) =>
    forgottenUntil ? { ...reach, completeSince: forgottenUntil, failuresSince: forgottenUntil } : [],
  );
  return {
    completeSince: latest([...asked, ...forgotten], "completeSince"),
    failuresSince: latest([...asked, ...forgotten], "failuresSince"),
    gaps: [...gaps.values()].sort((a, b) => (msOf(a.from) ?? 0) - (msOf(b.from) ?? 0)),
    checkedAt: latest(all, "checkedAt"),
    nextCheckBy: latest(all, "nextCheckBy"),
  };
}

/** The times since `sinceMs` in which a run could come and go unrecorded. */
export function findGaps({ gaps, checkedAt, nextCheckBy }: Reach, sinceMs: number, nowMs: number): OpenGap[] {
  const past = gaps.filter(({ to }) => (msOf(to) ?? 0) > sinceMs);
  return nowMs > (msOf(nextCheckBy) ?? 0) ? [...past, { from: checkedAt }] : past;
}

/** At most two sentences, for an answer that rests on weeks of runs. */
export function summarizeGaps(gaps: OpenGap[]): string[] {
  const past = gaps.filter(({ to }) => to);
  const downMs = measureUnion(past.map(({ from, to }) => ({ fromMs: msOf(from) ?? 0, toMs: msOf(to) ?? 0 })));
  const times =
    past.length > 1 ? `${past.length} times, for ${formatRoughly(downMs)} in all` : `for ${formatRoughly(downMs)}`;
  return [
    ...(past.length > 0 ? [`the recorder was down ${times}, so runs that came and went then are missing`] : []),
    ...gaps.filter(({ to }) => !to).map(describeGap),
  ];
}

export function describeGap({ from, to }: OpenGap): string {
  return to
    ? `the recorder was down from ${from} to ${to}, so runs that came and went then are missing`
    : `the recorder has not been heard from since ${from}, so later runs may be missing`;
}
