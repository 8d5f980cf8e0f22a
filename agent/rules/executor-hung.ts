import { MINUTE } from "../base/clock.ts";
import { quoted } from "../base/text.ts";
import { awaitedExits } from "../model/engine.ts";
import { hasSucceeded, isRunning, withRole } from "../model/pod.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";

/** With the exit file in place, a helper that still runs is saving outputs, and may take as long as it needs. */
export const executorHung: Rule<"missingExitFiles"> = {
  reason: "ExecutorHung",
  severity: 100,
  effect: "blocks",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: MINUTE, end: 5 * MINUTE },
  needs: { missingExitFiles: "watched" },
  check({ pod, engine, facts }, _node, config): Diagnosis {
    const awaited = awaitedExits({ pod, engine }).map((exit) => exit.container);
    if (awaited.length === 0 || !config.readKubeletDir) return undefined;
    if (!facts.missingExitFiles) return "unknown";
    const missing = facts.missingExitFiles.value.filter((name) => awaited.includes(name));
    if (missing.length === 0) return undefined;
    const mains = withRole(pod, "main");
    // Where containers work in turn, those after a killed one only wait. One that exited 0 was not killed.
    const othersWait =
      engine.runsContainersInTurn && mains.some((step) => missing.includes(step.name) && !hasSucceeded(step));
    const busy = othersWait ? undefined : mains.find(isRunning);
    return {
      subject: missing.join(),
      summary: `container ${quoted(missing)} ended without writing its exit file, and the engine's helper still waits for it.`,
      fix: `${busy ? `Once container "${busy.name}" is done, stop` : "Stop"} or retry the step, and find out what killed the container.`,
      evidence: "missingExitFiles",
      ...(busy
        ? { spared: { code: "work-in-progress", why: `container "${busy.name}" may still be at work` } }
        : { prognosis: "running" }),
    };
  },
};
