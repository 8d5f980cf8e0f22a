import type { V1Job, V1Pod, V1PodFailurePolicyRule } from "@kubernetes/client-node";
import type { Owner } from "../../../proto/snapshot.ts";
import { clean } from "../../base/text.ts";
import { type Choice, type Description, type Engine, isOwnedBy, type Situation } from "../../core/engine.ts";
import { evictWithinBudget, failOrLeave } from "../choices.ts";
import { roleByName } from "../sidecars.ts";

const COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index";

/** What the kubelet writes for the containers of an evicted pod, even those that never started. */
const EVICTION_EXIT_CODES = [137, 143];

export const job: Engine = {
  name: "job",
  claims: (_pod: V1Pod, owner: Owner | undefined): boolean => isOwnedBy(owner, "batch", "Job"),
  describe: (pod: V1Pod, owner: Owner | undefined): Description => ({
    step: `job/${owner?.uid}/${clean(pod.metadata?.annotations?.[COMPLETION_INDEX] ?? "", 12)}`,
    paused: false,
    roleOf: (container) => roleByName(container, pod.spec?.containers ?? []),
  }),
  choose(situation: Situation): Choice {
    if (situation.prognosis === "running") return failOrLeave(situation);
    const policy = situation.facts.job?.value;
    if (!policy) return { needs: "job" };
    const choice = policy.ignoresDisruption ? evictWithinBudget(situation, "its Job") : failOrLeave(situation);
    return { ...choice, evidence: "job" };
  },
};

/** The first rule that matches an evicted pod decides, so an earlier one on exit codes can outrank the `Ignore`. */
export function ignoresDisruption(object: V1Job): boolean {
  for (const rule of object.spec?.podFailurePolicy?.rules ?? []) {
    if (matchesDisruption(rule)) return rule.action === "Ignore";
    if (rule.action !== "Ignore" && mayMatchEviction(rule)) return false;
  }
  return false;
}

function matchesDisruption(rule: V1PodFailurePolicyRule): boolean {
  return !!rule.onPodConditions?.some(({ type, status = "True" }) => type === "DisruptionTarget" && status === "True");
}

function mayMatchEviction({ onExitCodes }: V1PodFailurePolicyRule): boolean {
  if (!onExitCodes) return false;
  return EVICTION_EXIT_CODES.some((code) => onExitCodes.values.includes(code) === (onExitCodes.operator === "In"));
}
