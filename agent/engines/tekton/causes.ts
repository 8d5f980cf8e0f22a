import { quoted } from "../../base/text.ts";
import { cause, discloseAll, discloseFirst, hideQuoted, WITHHELD } from "../../model/causes/cause.ts";
import { fixForSuspension, type Timer } from "../../model/causes/run.ts";
import type { Hide } from "../../model/finding.ts";

export const TASK_TIMEOUT: Timer = { what: "the TaskRun", setting: "its timeout" };
export const PIPELINE_TIMEOUT: Timer = { what: "the PipelineRun", setting: "its timeouts" };
export const PARENT_TIMEOUT: Timer = { what: "its PipelineRun", setting: "the PipelineRun's timeouts" };
export const stepTimeout = (name?: string): Timer => ({ what: `step "${name}"`, setting: "that step's timeout" });

const USE_A_WORKSPACE =
  "Write large data to a workspace, and pass only its path. Or have Tekton's admin set results-from to sidecar-logs in the ConfigMap feature-flags, with a max-result-size that fits it.";
const worded = (summary: string, fix: string): { summary: string; fix: string } => ({ summary, fix });

export const createdPending = cause(
  "Suspended/pending",
  "cancelled",
  (kind: string) => ({
    summary: `the ${kind} was created as pending.`,
    fix: fixForSuspension("clear its spec.status"),
  }),
  discloseFirst,
);

export const resolving = cause("Resolving", "infrastructure", () => ({
  summary: "Tekton has not got a definition that it refers to from its resolver.",
  fix: "If this lasts, check the resolver's name, that Tekton's resolvers run, and that this one is enabled.",
}));

export const awaitsCustomTask = cause("CustomTask", "definition", () => ({
  summary: "it waits for a custom task, which has a controller of its own.",
}));

export const customTaskIgnored = cause("CustomTask/ignored", "infrastructure", () => ({
  summary: "no controller has taken up its custom task.",
  fix: "Check the apiVersion and kind in its taskRef, and that the controller for that kind runs. For an ordinary Task, remove the apiVersion.",
  isStuck: true,
}));

export const customTaskFailed = cause("StepFailed/custom-task", "step", (said: string | undefined) => ({
  summary: `a custom task failed${said ? `: ${said}` : "."}`,
  fix: "Its CustomRun's status, or the log of that kind's controller, may say more.",
}));

export const awaitsChild = cause("ChildRun/pipeline", "definition", () => ({
  summary: "it waits for a child PipelineRun.",
  fix: "Run stepwarden explain on that PipelineRun.",
}));

export const childFailed = cause("ChildRun/pipeline-failed", "step", () => ({
  summary: "a child PipelineRun failed.",
  fix: "Run stepwarden explain on that PipelineRun.",
}));

export const cancelIgnored = cause(
  "CommandIgnored/tekton",
  "infrastructure",
  (kind: string, command: string) => ({
    summary: `the ${kind}'s spec.status is ${command}, and Tekton has not acted on it.`,
    fix: "Check that Tekton's controller and webhook run, and read the controller's log.",
    isStuck: true,
  }),
  discloseFirst,
);

export const cancelUnknown = cause(
  "CommandIgnored/unknown",
  "definition",
  (kind: string, said: string, meant: string) => ({
    summary: `Tekton does not know the spec.status "${said}", so the ${kind} goes on.`,
    fix: `To cancel it, set spec.status to ${meant}.`,
    isStuck: true,
  }),
  ([kind, , meant]) => [kind, WITHHELD, meant],
);

export const stopsGracefully = cause("Stopped/gracefully", "cancelled", () => ({
  summary:
    "it is being stopped with StoppedRunFinally, which waits for the running tasks. CancelledRunFinally ends them.",
}));

export const resultTooLarge = cause("ResultTooLarge", "definition", () => ({
  summary: "Tekton could not pass on the task's results, since together they exceed its limit of 4096 bytes.",
  fix: USE_A_WORKSPACE,
}));

export const resultCut = cause("ResultTooLarge/cut", "definition", (bytes: number) => ({
  summary: `a task's results were lost: Kubernetes divides 12 KiB among a pod's containers, and cut them off at ${bytes} bytes.`,
  fix: USE_A_WORKSPACE,
}));

export const resultOverMaximum = cause("ResultTooLarge/maximum", "definition", () => ({
  summary: "a result of the task is larger than Tekton's max-result-size.",
  fix: "Write large data to a workspace, and pass only its path. Or have Tekton's admin raise max-result-size in the ConfigMap feature-flags.",
}));

type Loss = [task: string, result: string, loss: string];
const discloseLoss = ([task, result, loss]: Loss, hide: Hide): Loss => [
  hide(task),
  hide(result),
  hideQuoted(loss, hide),
];

export const resultUnwritten = cause(
  "ResultMissing",
  "step",
  (task: string, result: string, loss: string) => ({
    summary: `task "${task}" succeeded without writing its result "${result}", so ${loss}.`,
    fix: `Have a step of "${task}" write $(results.${result}.path) on every path through its script, even if it is empty.`,
  }),
  discloseLoss,
);

export const resultOfFailure = cause(
  "ResultMissing/failed",
  "step",
  (task: string, result: string, loss: string) => ({
    summary: `task "${task}" failed before it wrote its result "${result}", so ${loss}.`,
    fix: `Mend that failure, or have "${task}" write a default to $(results.${result}.path) first.`,
  }),
  discloseLoss,
);

export const skippedForResults = cause("ResultMissing/unknown", "step", (tasks: string[]) => ({
  summary: `${quoted(tasks)} never ran, for want of another task's result.`,
  fix: "Have the task that declares that result write it on every path through its script.",
}));

export const skippedWithProducer = cause("ResultMissing/skipped", "definition", (tasks: string[]) => ({
  summary: `${quoted(tasks)} did not run, for want of a result from a task that was skipped.`,
}));

export const stepResultUnwritten = cause("ResultMissing/step", "step", (step: string, result: string) => ({
  summary: `step "${step}" did not write its result "${result}", so a later step got the reference in place of a value.`,
  fix: `Have step "${step}" write $(step.results.${result}.path).`,
}));

export const someStepResultUnwritten = cause("ResultMissing/some-step", "step", () => ({
  summary: "a step did not write one of its results, so a later step got the reference in place of a value.",
  fix: "Have the earlier steps write each result that the failed step refers to.",
}));

/** The tables of Tekton's messages word these. */
export const resultInvalid = cause("ResultInvalid", "step", worded);
export const commandNotRun = cause("CommandNotRun", "definition", worded);
export const invalid = cause("InvalidDefinition/tekton", "definition", worded);
export const missing = cause("DefinitionMissing/tekton", "definition", worded);
export const unreachable = cause("RunFailed/unreachable", "infrastructure", worded);

export const ownContainersRefused = cause(
  "AdmissionRefused/tekton",
  "definition",
  (by: string, fix: string) => ({
    summary: `no pod can be created: ${by} refuses the containers that Tekton adds to it.`,
    fix,
    isStuck: true,
  }),
  discloseAll,
);

export const rejected = cause(
  "RunFailed/tekton",
  "definition",
  (kind: string, reason: string, said?: string) => ({
    summary: `Tekton failed the ${kind} (${reason}): ${said ?? "it gives no reason"}`,
    fix: `Correct what Tekton names, and start a new ${kind}.`,
  }),
  discloseFirst,
);
