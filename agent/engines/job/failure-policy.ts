import type { V1Job, V1PodFailurePolicyRule } from "@kubernetes/client-node";

/** What the kubelet writes for the containers of an evicted pod, even those that never started. */
const EVICTION_EXIT_CODES = [137, 143];

/** The first rule that matches an evicted pod decides, so an earlier one on exit codes can outrank the `Ignore`. */
export function ignoresDisruption(object: V1Job): boolean {
  for (const rule of object.spec?.podFailurePolicy?.rules ?? []) {
    if (matchesDisruption(rule)) return rule.action === "Ignore";
    if (rule.action !== "Ignore" && mayMatchEviction(rule)) return false;
  }
  return false;
}

/** Whether the Job would surely go on if one more of its pods failed. */
export function hasRetryLeft({ spec, status }: V1Job): boolean {
  const rules = spec?.podFailurePolicy?.rules ?? [];
  if (spec?.backoffLimitPerIndex !== undefined || rules.some(({ action }) => action === "FailJob")) return false;
  return (status?.failed ?? 0) + (status?.uncountedTerminatedPods?.failed?.length ?? 0) < (spec?.backoffLimit ?? 0);
}

function matchesDisruption(rule: V1PodFailurePolicyRule): boolean {
  return !!rule.onPodConditions?.some(({ type, status = "True" }) => type === "DisruptionTarget" && status === "True");
}

function mayMatchEviction({ onExitCodes }: V1PodFailurePolicyRule): boolean {
  if (!onExitCodes) return false;
  return EVICTION_EXIT_CODES.some((code) => onExitCodes.values.includes(code) === (onExitCodes.operator === "In"));
}
