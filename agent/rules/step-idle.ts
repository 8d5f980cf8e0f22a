import { MINUTE } from "../base/clock.ts";
import { formatDuration } from "../base/units.ts";
import { isLive } from "../model/pod.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { lastProgressAt, type ProgressFacts } from "./shared/last-progress.ts";
import { pacesOf } from "./shared/pace.ts";

/** Main containers may wait for each other, so a step is idle only while all of them are. */
export const stepIdle: Rule<"pace" | ProgressFacts> = {
  reason: "StepIdle",
  severity: 42,
  effect: "advice",
  class: "step",
  defaultAction: "report",
  afterMs: { report: 15 * MINUTE },
  needs: { pace: "watched", progress: "watched", progressLineAgeMs: "watched" },
  endsWithContainer: true,
  findsStall: true,
  check(input, _node, config): Diagnosis {
    const { pod, engine, workingSince } = input;
    if (!isLive(pod) || workingSince === undefined || engine.mayIdle?.(pod)) return undefined;
    // Its author says that it writes progress, which the agent may not read.
    if (!config.readKubeletDir && pod.stallAfterMs !== undefined) return undefined;
    const paces = pacesOf(input);
    if (paces === "unknown") return paces;
    const mains = paces.filter(({ container }) => container.role === "main");
    // A sidecar may be doing the work, as a Docker daemon does for a build.
    const isIdle =
      mains.every(({ pace }) => pace.activity === "idle") && !paces.some(({ pace }) => pace.activity === "busy");
    const [first] = mains;
    if (!first || !isIdle) return undefined;
    const wait = formatDuration(config.rules[stepIdle.reason]?.reportAfterMs ?? 0);
    const noProgress = config.progress.enabled ? ", and shown no progress," : "";
    return {
      container: first.container.name,
      progressedAt: lastProgressAt(input),
      summary: `container "${first.container.name}" has used next to no CPU or disk${noProgress} for ${wait}.`,
      fix: "It may be waiting by design, as for a remote job. If not, read its logs to see what it waits for.",
    };
  },
};
