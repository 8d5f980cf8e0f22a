import { formatRoughly } from "../../base/units.ts";
import type { Verdict } from "../../runs/assess-step.ts";
import type { CauseAnswer } from "../../runs/json.ts";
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

export function describeCause({ reason, summary }: Pick<CauseAnswer, "reason" | "summary">): string {
  return `${reason}: ${summary}`;
}
