import { quoted } from "../../../base/text.ts";
import { cause } from "../../../model/causes/cause.ts";

/** What should have happened to a Workflow, and has not. */

const ignored = (strategy: string): string => `it was told to stop (shutdown: ${strategy}), but`;

export const stopping = cause("Stopped/under-way", "cancelled", (strategy: string) => ({
  summary: `someone has stopped the Workflow (shutdown: ${strategy}), and Argo is ending it.`,
}));

export const stoppingAfterHandler = cause("Stopped/exit-handler", "cancelled", () => ({
  summary:
    "someone has stopped the Workflow, and it ends when its exit handler does. argo terminate would end that too.",
}));

export const unknownStrategy = cause("CommandIgnored/strategy", "definition", (strategy: string) => ({
  summary: `spec.shutdown is "${strategy}", which stops nothing.`,
  fix: "Set it to Stop or Terminate, with the capital letter.",
  isStuck: true,
}));

export const stopWhileSuspended = cause("CommandIgnored/suspended", "cancelled", (strategy: string) => ({
  summary: `${ignored(strategy)} Argo does not end a Workflow while it is suspended.`,
  fix: "Set spec.suspend to false. Argo then ends it, and starts no further step but an exit handler after Stop.",
  isStuck: true,
}));

export const stopWhileInLine = cause("CommandIgnored/lock", "cancelled", (strategy: string, canTerminate: boolean) => ({
  summary: `${ignored(strategy)} Argo leaves it waiting for a lock or for its turn.`,
  fix: canTerminate
    ? "Run argo terminate, which ends it at once and runs no exit handler."
    : "Delete the Workflow, or leave it: it ends when the lock is free.",
  isStuck: true,
}));

export const stopUnheard = cause("CommandIgnored/stop", "infrastructure", (strategy: string) => ({
  summary: `${ignored(strategy)} Argo's controller has not ended its steps.`,
  fix: "Check that the controller runs, and read its log for this Workflow. Deleting the Workflow ends its pods without the controller.",
  isStuck: true,
}));

export const nothingFollowed = cause("CommandIgnored/restart", "infrastructure", (command: string) => ({
  summary: `since argo ${command}, Argo's controller has neither started a step nor ended the Workflow.`,
  fix: "Check that the controller runs, and read its log for this Workflow. If it has no error, start anew with argo resubmit.",
  isStuck: true,
}));

export const awaitsDeadExecutor = cause("ControllerSilent/dead-executor", "infrastructure", () => ({
  summary: "Argo has not gone on with the Workflow since a step's executor was killed.",
  fix: "Any new annotation on the Workflow makes Argo look at it again.",
  isStuck: true,
}));

export const deadlineIgnored = cause("CommandIgnored/deadline", "infrastructure", (allowed: string) => ({
  summary: `the Workflow is past its deadline of ${allowed}, and Argo has not ended it. A step that starts now will fail.`,
}));

export const stepsOmitted = cause("StepsOmitted", "definition", (omitted: string[], failed: string[]) => ({
  summary: `Argo calls it a success, but ${quoted(omitted)} never ran, because ${quoted(failed)} failed.`,
  fix: `Correct that failure, and submit the Workflow again. If it is harmless, give it a task of its own with depends: ${failed[0]}.Failed || ${failed[0]}.Errored.`,
}));
