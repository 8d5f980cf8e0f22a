import { plural } from "../../../base/text.ts";
import type { Right } from "../../../kube/rights.ts";
import type { Source } from "../../../sources/source.ts";
import { evictionsProbe } from "./evictions.ts";
import { FailedSteps } from "./failed-steps.ts";
import { RESOURCE_QUOTAS, TASK_RESULTS, WORKFLOWS } from "./resources.ts";
import { wantedLabelsProbe } from "./wanted-labels.ts";

const WRITE_RESULTS: Right = {
  verbs: ["get", "create", "patch"],
  resource: TASK_RESULTS,
  lost: "Argo findings that outlive their pod, and eviction budgets across nodes",
};
const READ_QUOTAS: Right = {
  verbs: ["list"],
  resource: RESOURCE_QUOTAS,
  lost: "the check that our task result takes no slot of a quota, where a step could fail for want of it",
};
const READ_WORKFLOWS: Right = { verbs: ["get"], resource: WORKFLOWS, lost: "PodMetadataMissing" };

export const argoSource: Source<"evictions" | "earlierEvictions" | "wantedLabels"> = {
  facts: {
    evictions: {
      origin: "the step's earlier evictions",
      describe: (uids) => (uids.length > 0 ? `its step has had ${plural(uids.length, "eviction")}` : ""),
      retention: () => "evidence",
      assumed: [[], "no other node had evicted a pod of its step"],
    },
    earlierEvictions: {
      origin: "the step's earlier evictions",
      describe: (uids) =>
        uids.length > 0
          ? "an earlier pod of its step failed or was deleted by someone else, so its eviction budget is fresh"
          : "",
      retention: () => "evidence",
      assumed: undefined,
    },
    wantedLabels: {
      origin: "its Workflow",
      describe: () => "",
      retention: () => "evidence",
      assumed: [[], "its Workflow asks for no labels"],
    },
  },
  mounts: [],
  rights: ({ readWorkflows }) => [WRITE_RESULTS, READ_QUOTAS, ...(readWorkflows ? [READ_WORKFLOWS] : [])],
  checks: () => [],
  start: ({ api, config, sinks, observe }) => [
    evictionsProbe(api, observe),
    new FailedSteps(sinks),
    ...(config.readWorkflows ? [wantedLabelsProbe(api)] : []),
  ],
};
