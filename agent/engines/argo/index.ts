import { ARGO_PROGRESS_ANNOTATION, WORKFLOW_LABEL } from "../../../proto/names.ts";
import { type Check, ok, warning } from "../../base/check.ts";
import type { AwaitedExit } from "../../core/engine.ts";
import { isEnded, isRunning, withRole } from "../../core/pod.ts";
import type { Kind } from "../../kube/kinds.ts";
import type { Engine } from "../engine.ts";
import { ExecutorTaskResult } from "./api/executor-task-result.ts";
import { OwnTaskResult } from "./api/own-task-result.ts";
import { TASK_RESULTS, WORKFLOWS } from "./api/resources.ts";
import { argoSource } from "./api/source.ts";
import { ARGO_WORKFLOW_LABEL } from "./api/task-results.ts";
import { executorSkew } from "./executor-skew.ts";
import { describeArgoPod } from "./pod.ts";
import { podMetadataMissing } from "./pod-metadata-missing.ts";
import { isFatalToArgo } from "./progress-crash.ts";
import { chooseRemedy, isPendingAndIdle } from "./remedy.ts";
import { failsWithoutWait, survivesContainerSetDeletion } from "./version.ts";

const WORKFLOW: Kind = {
  name: "Workflow",
  resource: WORKFLOWS,
  aliases: ["workflow", "wf"],
  podLabel: ARGO_WORKFLOW_LABEL,
  reports: { resource: TASK_RESULTS, label: WORKFLOW_LABEL },
  reader: async () => (await import("./run.ts")).workflows,
};

export const argo: Engine<"evictions" | "earlierEvictions" | "wantedLabels"> = {
  name: "argo",
  matches: { ownerKind: "argoproj.io/Workflow" },
  describe: describeArgoPod,
  choose: chooseRemedy,
  // The kubelet marks an evicted pod Failed before it deletes it, and if Argo sees that, it fails the step.
  evictsAtOnce: isPendingAndIdle,
  // Old Argo copies the message while `wait` runs. On failing the step, it drops one that has not changed since.
  dropsCause: (pod) => !!pod.argo && failsWithoutWait(pod.argo) === false && !withRole(pod, "helper").every(isEnded),
  // A retry strategy gives each attempt a node id of its own, so only `argo retry` reuses that of a failed pod.
  failureEndsStep: true,
  mayIdle: ({ argo }) => argo?.template === "daemon" || argo?.template === "unknown",
  hasRecordedEnd: ({ argo }) => !!argo?.completed,
  losesTrackOnDeletion: ({ argo }) => argo?.template === "containerSet",
  needsHold: ({ argo }) => argo?.template === "containerSet" && !survivesContainerSetDeletion(argo),
  executorOf: ({ argo }) => argo?.executor,
  awaitedExits(pod): AwaitedExit[] {
    if (!withRole(pod, "helper").some(isRunning)) return [];
    return withRole(pod, "main")
      .filter(isEnded)
      .map(({ name }) => ({ container: name, files: [{ volume: "var-run-argo", path: ["ctr", name, "exitcode"] }] }));
  },
  progressCrash: {
    cause: "fatal-to-argo",
    words: "has no slash in its last line, which crashes Argo's executor and ends the step in Error",
    isIn: ({ progressFile }, tail) => !!progressFile?.readByArgo && isFatalToArgo(tail),
  },
  rules: [executorSkew, podMetadataMissing],
  source: argoSource,
  knowsRoles: true,
  ownInitContainers: ["init"],
  destinations: {
    // Up to Argo 3.5.10 this annotation overrides the task result.
    progressAnnotation: ARGO_PROGRESS_ANNOTATION,
    reportStore: (sinks, state) => (state.pod.argo?.nodeId ? new OwnTaskResult(sinks, state) : undefined),
    progressStore: (sinks, state) => (state.pod.argo?.nodeId ? new ExecutorTaskResult(sinks, state) : undefined),
  },
  kinds: [
    WORKFLOW,
    {
      name: "CronWorkflow",
      resource: { ...WORKFLOWS, plural: "cronworkflows" },
      aliases: ["cronworkflow", "cwf", "cronwf"],
      starts: { kind: WORKFLOW, label: "workflows.argoproj.io/cron-workflow" },
      reader: async () => (await import("./cron.ts")).cronWorkflows,
    },
  ],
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
