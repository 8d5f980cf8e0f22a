import type { CoreV1Event } from "@kubernetes/client-node";
import { SECOND } from "../../base/clock.ts";
import { msOf, timeOf } from "../../base/time.ts";
import { type Course, countUpTo, period, SLACK_MS, usualDelay } from "../../model/course.ts";
import { PREFIX } from "./pod.ts";
import { specOf, type Workflow, type WorkflowNode } from "./workflow.ts";

/** One of the controller's turns of 10 s, with room for its work. */
const TURN_MS = 15 * SECOND;
const NOTICES = ["WorkflowNodeSucceeded", "WorkflowNodeFailed", "WorkflowNodeError"];

/**
 * Tells the controller's delay from a suspension, of which Argo keeps no times. A controller that is late has not noticed
 * a step's end. One that has noticed it, and starts nothing, has been told to wait.
 */
export function explainDelays(workflow: Workflow, nodes: WorkflowNode[], events: CoreV1Event[]): Course["explainGap"] {
  const rising = (times: number[]): number[] => times.sort((a, b) => a - b);
  const starts = rising(nodes.flatMap(({ startedAt }) => msOf(startedAt) ?? []));
  const notices = rising(events.filter(({ reason = "" }) => NOTICES.includes(reason)).map(timeOf));
  // For each start, since when the controller had been starting nodes at every turn, as it does in a wide fan-out.
  const busySince: number[] = [];
  for (const [index, ms] of starts.entries())
    busySince.push(ms - (starts[index - 1] ?? -Infinity) <= TURN_MS ? (busySince[index - 1] as number) : ms);
  const { suspend } = specOf(workflow);
  const wasSuspended = suspend !== undefined || workflow.metadata?.labels?.[`${PREFIX}action`] === "Resume";

  return (fromMs, toMs) => {
    if (suspend && toMs > (starts.at(-1) ?? 0) + SLACK_MS) return [period("suspended", fromMs, toMs, "spec.suspend")];
    const last = countUpTo(starts, toMs) - 1;
    const wokeMs = toMs - (starts[last] ?? -Infinity) <= SLACK_MS ? (busySince[last] as number) : toMs;
    const busy = period("controller", wokeMs, toMs);
    const isFirst = countUpTo(starts, fromMs) === 0;
    const noticedMs = isFirst ? fromMs : notices[countUpTo(notices, fromMs - 1)];
    const isPrompt = (sinceMs: number): boolean => wokeMs - sinceMs <= TURN_MS;
    if (noticedMs === undefined || noticedMs > wokeMs + SLACK_MS)
      return [busy, ...(wasSuspended && !isPrompt(fromMs) ? [] : usualDelay(fromMs, wokeMs))];
    if (isPrompt(noticedMs)) return [period("controller", fromMs, toMs)];
    const held = wasSuspended ? [period("suspended", noticedMs, wokeMs, "spec.suspend")] : [];
    return [period("controller", fromMs, noticedMs), ...held, busy];
  };
}
