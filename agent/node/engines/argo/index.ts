import { ARGO_PROGRESS_ANNOTATION } from "../../../../proto/names.ts";
import { type Check, ok, warning } from "../../../base/check.ts";
import { RESOURCE_QUOTAS } from "../../../base/resources.ts";
import { plural } from "../../../base/text.ts";
import { argo } from "../../../engines/argo/index.ts";
import { TASK_RESULTS, WORKFLOWS } from "../../../engines/argo/resources.ts";
import type { Right } from "../../../kube/rights.ts";
import type { Source } from "../../sources/source.ts";
import type { NodeEngine } from "../node-engine.ts";
import { controllerWaker } from "./controller-waker.ts";
import { evictionsProbe } from "./evictions.ts";
import { ExecutorTaskResult } from "./executor-task-result.ts";
import { failedSteps } from "./failed-steps.ts";
import { OwnTaskResult } from "./own-task-result.ts";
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

type ArgoFacts = "evictions" | "earlierEvictions" | "wantedLabels";

const argoSource: Source<ArgoFacts> = {
  facts: {
    evictions: {
      origin: "the step's earlier evictions",
      describe: (uids) => (uids.length > 0 ? `its step has had ${plural(uids.length, "eviction")}` : ""),
      assumed: [[], "no other node had evicted a pod of its step"],
    },
    earlierEvictions: {
      origin: "the step's earlier evictions",
      describe: (uids) =>
        uids.length > 0
          ? "an earlier pod of its step failed or was deleted by someone else, so its eviction budget is fresh"
          : "",
    },
    wantedLabels: {
      origin: "its Workflow",
      assumed: [[], "its Workflow asks for no labels"],
    },
  },
  rights: ({ readWorkflows }) => [WRITE_RESULTS, READ_QUOTAS, ...(readWorkflows ? [READ_WORKFLOWS] : [])],
  start: ({ api, config, dryRun, sinks, observe }) => [
    evictionsProbe(api, observe),
    failedSteps(sinks),
    controllerWaker(sinks, dryRun),
    ...(config.readWorkflows ? [wantedLabelsProbe(api)] : []),
  ],
};

export const argoOnNode: NodeEngine<ArgoFacts> = {
  engine: argo,
  source: argoSource,
  destinations: {
    // Up to Argo 3.5.10 this annotation overrides the task result.
    progressAnnotation: ARGO_PROGRESS_ANNOTATION,
    reportStore: (sinks, state) => (state.pod.argo?.nodeId ? new OwnTaskResult(sinks, state) : undefined),
    progressStore: (sinks, state) => (state.pod.argo?.nodeId ? new ExecutorTaskResult(sinks, state) : undefined),
  },
  install: {
    resources: [WORKFLOWS, TASK_RESULTS],
    check([workflows, results]): Check {
      if (!workflows || results)
        return ok("argo", workflows ? "Workflows and their task results are served" : "not installed");
      const lost = "findings that outlive their pod; annotations are used instead";
      return warning(
        "argo",
        "the WorkflowTaskResult CRD is missing",
        lost,
        "install the CRDs of Argo Workflows 3.3 or later",
      );
    },
  },
};
