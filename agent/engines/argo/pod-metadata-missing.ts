import { quoted } from "../../base/text.ts";
import type { Diagnosis, Rule } from "../../model/rule.ts";

export const podMetadataMissing: Rule<"wantedLabels"> = {
  reason: "PodMetadataMissing",
  severity: 20,
  effect: "advice",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 0 },
  needs: { wantedLabels: "watched" },
  check({ pod, facts }): Diagnosis {
    if (!pod.argo) return undefined;
    if (!facts.wantedLabels) return "unknown";
    const { labelKeys } = pod.argo;
    const missing = facts.wantedLabels.value.filter((key) => !labelKeys.includes(key));
    if (missing.length === 0) return undefined;
    return {
      subject: missing.join(),
      summary: `the Workflow's podMetadata asks for label ${quoted(missing, 10)}, which this pod lacks.`,
      fix: "Look for a second, older workflow controller, or a webhook that removes labels.",
    };
  },
};
