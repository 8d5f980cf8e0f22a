import { SECOND } from "../../base/clock.ts";
import type { StepAnswer } from "../../runs/answer.ts";
import { ageOf } from "./verdict.ts";

/** A program needs some time to start before its silence is worth a word. */
const QUIET_MS = 20 * SECOND;

export const HELD_BACK =
  "If a progress bar is missing or late, containerd waits for its line to end. For tqdm, set TQDM_POSITION=-1.";

export function describeLastLine({ lastLine }: StepAnswer, nowMs: number): string | undefined {
  if (lastLine?.text === undefined) return undefined;
  const age = ageOf(lastLine.time, nowMs);
  return age ? `${lastLine.text} (${age} ago)` : lastLine.text;
}

export function mayHideBar({ lastLine, progress, since }: StepAnswer, nowMs: number): boolean {
  const isReported = progress !== undefined && lastLine?.text === undefined;
  return !!lastLine?.mayBeHeldBack && !isReported && nowMs - Date.parse(since ?? "") >= QUIET_MS;
}
