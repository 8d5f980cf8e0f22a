import { quoted } from "../base/text.ts";
import { isEnded } from "../model/pod.ts";
import type { Rule } from "../model/rule.ts";
import type { Symptom } from "../model/symptom.ts";
import { findFilledMemory } from "./shared/filled-memory.ts";
import { OOM_NEEDS, type OomFacts, shortage, wasOomKilled } from "./shared/oom.ts";

export const containerOomKilled: Rule<OomFacts> = {
  reason: "ContainerOOMKilled",
  severity: 140,
  effect: "damages",
  class: "resources",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: OOM_NEEDS,
  check(input): Symptom[] {
    return input.pod.containers.flatMap((container) => {
      const filled = container.role !== "init" && container.previous && findFilledMemory(input.pod, container);
      // The status keeps only the last run, so the kill that filled the memory is soon gone from it.
      if (filled)
        return {
          container: container.name,
          subject: `${filled.limit} ${filled.holder}`,
          summary: `container "${container.name}" is OOM-killed at each restart, since ${filled.holder} outlive it and fill its ${filled.limit} limit.`,
          fix: filled.fix,
        };
      const run = isEnded(container) ? container : container.previous;
      if (container.role === "init" || !run || !wasOomKilled(input, run)) return [];
      const { what, measured, ...remedy } = shortage(input, container, run.id);
      const doubt = run.exitCode === 0 ? ", so its output may be incomplete" : "";
      const volumes = measured ? [] : (container.memoryVolumes ?? []);
      const outlive = ` Files in memory volume ${quoted(volumes)} count against that limit, and a restart does not clear them.`;
      return {
        container: container.name,
        subject: `${container.memoryLimit} ${run.exitCode}`,
        summary: `container "${container.name}" ${what} and exited ${run.exitCode}${doubt}.${measured}`,
        ...remedy,
        fix: volumes.length > 0 && input.pod.restartPolicy !== "Never" ? remedy.fix + outlive : remedy.fix,
      };
    });
  },
};
