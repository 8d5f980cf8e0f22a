import { quoted } from "../../base/text.ts";
import type { Diagnosis, Rule, RuleInput } from "../../core/rule.ts";

export const podMetadataMissing: Rule = {
  reason: "PodMetadataMissing",
  check({ pod, facts }: RuleInput): Diagnosis {
    if (!pod.argo) return undefined;
    if (!facts.wantedLabels) return "unknown";
    const { labelKeys } = pod.argo;
    const missing = facts.wantedLabels.value.filter((key) => !labelKeys.includes(key));
    if (missing.length === 0) return undefined;
    return {
      message:
        `the Workflow's podMetadata asks for label ${quoted(missing, 10)}, which this pod lacks. ` +
        "Look for a second, older workflow controller, or a webhook that removes labels.",
    };
  },
};
