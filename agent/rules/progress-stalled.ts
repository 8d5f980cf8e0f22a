import { formatDuration } from "../base/units.ts";
import { isLive } from "../model/pod.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { lastProgressAt, type ProgressFacts } from "./shared/last-progress.ts";

/** It applies only to pods whose author has set `stepwarden/stall-after`. */
export const progressStalled: Rule<ProgressFacts | "progressFault"> = {
  reason: "ProgressStalled",
  severity: 50,
  effect: "blocks",
  class: "step",
  defaultAction: "report",
  afterMs: { report: 0, end: 0 },
  needs: { progress: "watched", progressLineAgeMs: "watched", progressFault: "watched" },
  findsStall: true,
  check({ pod, facts, workingSince }, _node, config): Diagnosis {
    const { stallAfterMs } = pod;
    if (stallAfterMs === undefined || workingSince === undefined || !pod.progressFile) return undefined;
    if (!isLive(pod) || !config.progress.enabled) return undefined;
    const { progress } = facts;
    const state = progress ? `has stayed at ${progress.value}` : "has not been written";
    return {
      since: Math.max(workingSince, lastProgressAt({ facts }) ?? -Infinity) + stallAfterMs,
      aliveAt: lastProgressAt({ facts }),
      evidence: "progressFault",
      subject: `${progress?.value} ${stallAfterMs}`,
      summary: `the step's progress ${state} for more than ${formatDuration(stallAfterMs)}.`,
      fix: "Read its logs to see what it waits for.",
      // A file that cannot be understood may well be changing, and so may one that the agent cannot reach.
      ...(!progress || facts.progressFault?.value?.cause
        ? { spared: { code: "work-in-progress", why: "no progress can be read from its file, so it may be at work" } }
        : { prognosis: "running" }),
    };
  },
};
