import { formatDuration } from "../base/units.ts";
import { isLive, isRunning, withRole } from "../model/pod.ts";
import { findProgressSources } from "../model/policy.ts";
import type { Diagnosis, Rule, RuleInput } from "../model/rule.ts";
import { lastProgressAt, type ProgressFacts } from "./shared/last-progress.ts";

type StallFacts = ProgressFacts | "progressLogAgeMs" | "progressFault" | "pace";

/** It applies only to pods whose author has set `stepwarden/stall-after`. */
export const progressStalled: Rule<StallFacts> = {
  reason: "ProgressStalled",
  severity: 50,
  effect: "blocks",
  class: "step",
  defaultAction: "report",
  afterMs: { report: 0, end: 0 },
  needs: {
    progress: "watched",
    progressLineAgeMs: "watched",
    progressLogAgeMs: "watched",
    progressFault: "watched",
    pace: "watched",
  },
  findsStall: true,
  check(input, _node, config): Diagnosis {
    const { pod, facts, workingSince } = input;
    const { stallAfterMs } = pod;
    if (stallAfterMs === undefined || workingSince === undefined || !isLive(pod)) return undefined;
    const { progress, progressLogAgeMs: log } = facts;
    const sources = findProgressSources(config, pod);
    if ((!sources.file && !sources.log) || (sources.isPartial && !progress)) return undefined;
    const isFromLog = sources.log && log?.value !== null;
    const loggedAt = isFromLog && typeof log?.value === "number" ? log.at - log.value : undefined;
    const progressedAt = lastProgressAt(input);
    const aliveAt = loggedAt === undefined ? progressedAt : Math.max(loggedAt, progressedAt ?? loggedAt);
    const state = progress
      ? `progress has stayed at ${progress.value}`
      : isFromLog
        ? "log has shown nothing new"
        : `progress has not ${progressedAt === undefined ? "been written" : "changed"}`;
    const why = whySpared(input, isFromLog);
    return {
      since: Math.max(workingSince, aliveAt ?? -Infinity) + stallAfterMs,
      aliveAt,
      evidence: "progressFault",
      subject: `${progress?.value} ${stallAfterMs}`,
      summary: `the step's ${state} for more than ${formatDuration(stallAfterMs)}.`,
      fix: "Read its logs to see what it waits for.",
      ...(why ? { spared: { code: "work-in-progress", why } } : { prognosis: "running" }),
    };
  },
};

function whySpared({ pod, facts }: RuleInput<StallFacts>, isFromLog: boolean): string | undefined {
  // The agent may not be able to reach the file at all.
  if (!facts.progress || facts.progressFault?.value?.cause)
    return `no progress can be read from its ${isFromLog ? "log" : "file"}, so it may be at work`;
  if (!isFromLog) return undefined;
  // The counter may have been a download's, and the runtime may be holding back a bar.
  const isIdle = withRole(pod, "main")
    .filter(isRunning)
    .every(({ id = "" }) => facts.pace?.value[id]?.activity === "idle");
  return isIdle ? undefined : "it is not idle, so it may be at work with nothing to show in its log";
}
