import { WORKFLOW_LABEL } from "../../../proto/names.ts";
import type { AwaitedExit } from "../../model/engine.ts";
import type { Kind } from "../../model/kinds.ts";
import { isEnded, isRunning, withRole } from "../../model/pod.ts";
import type { Engine } from "../engine.ts";
import { executorSkew } from "./executor-skew.ts";
import { describeArgoPod, EXECUTOR_COPY, LOG_NOISE } from "./pod.ts";
import { podMetadataMissing } from "./pod-metadata-missing.ts";
import { isFatalToArgo } from "./progress-crash.ts";
import { chooseRemedy, isPendingAndIdle } from "./remedy.ts";
import { ARGO_WORKFLOW_LABEL, TASK_RESULTS, WORKFLOWS } from "./resources.ts";
import { findWorkflowTemplate } from "./template-ref.ts";
import { failsWithoutWait, survivesContainerSetDeletion } from "./version.ts";

const ARTIFACT_PLUGIN = /^artifact-plugin-/;

const WORKFLOW: Kind = {
  name: "Workflow",
  resource: WORKFLOWS,
  aliases: ["workflow", "wf"],
  podLabel: ARGO_WORKFLOW_LABEL,
  reports: { resource: TASK_RESULTS, label: WORKFLOW_LABEL },
  hasNamedSteps: true,
  findReference: findWorkflowTemplate,
};

export const argo: Engine = {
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
  logNoise: LOG_NOISE,
  isService: ({ argo }) => argo?.template === "daemon",
  mayIdle: ({ argo }) => argo?.template === "daemon" || argo?.template === "unknown",
  hasRecordedEnd: ({ argo }) => !!argo?.completed,
  losesTrackOnDeletion: ({ argo }) => argo?.template === "containerSet",
  needsHold: ({ argo }) => argo?.template === "containerSet" && !survivesContainerSetDeletion(argo),
  ownFiles: ({ containers }) => (containers.some(({ name }) => name === "init") ? EXECUTOR_COPY : undefined),
  ownVolumes: /^(var-run-argo|tmp-dir-argo|argo-staging)$/,
  helperMemoryFix:
    "It is Argo's executor, so set that in podSpecPatch or in the controller's executor.resources. It holds a step's result and output parameters in memory, so a step that prints less needs less.",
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
  knowsRoles: true,
  ownContainers: { init: /^init$|^init-artifact-/, sidecar: ARTIFACT_PLUGIN, main: ARTIFACT_PLUGIN },
  kinds: [
    WORKFLOW,
    {
      name: "CronWorkflow",
      resource: { ...WORKFLOWS, plural: "cronworkflows" },
      aliases: ["cronworkflow", "cwf", "cronwf"],
      starts: { kind: WORKFLOW, label: "workflows.argoproj.io/cron-workflow" },
      findReference: findWorkflowTemplate,
    },
  ],
};
