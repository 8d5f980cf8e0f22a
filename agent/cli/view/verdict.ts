import { formatRoughly } from "../../base/units.ts";
import type { Verdict } from "../../model/run.ts";
import type { FindingAnswer } from "../../runs/answer.ts";
import type { Style } from "./terminal.ts";

export const VERDICT_STYLES: Record<Verdict, Style> = {
  running: "cyan",
  waiting: "yellow",
  stuck: "red",
  failed: "red",
  succeeded: "green",
};

export function ageOf(time: string | undefined, nowMs: number): string | undefined {
  return time && formatRoughly(nowMs - Date.parse(time));
}

export function describeCause({ reason, summary }: Pick<FindingAnswer, "reason" | "summary">): string {
  return `${reason}: ${summary}`;
}

export function describePlace(namespace: string | undefined): string {
  return namespace === undefined ? "any namespace" : `namespace ${namespace}`;
}
