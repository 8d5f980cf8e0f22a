import { quoted } from "../../../base/text.ts";
import { cause } from "../../../model/causes/cause.ts";
import { fixForSuspension, type Timer } from "../../../model/causes/run.ts";

const WAIT_ITS_TURN = "Wait for its turn. If a holder does not move, run stepwarden explain on that one.";

export const WORKFLOW_DEADLINE: Timer = {
  what: "the Workflow",
  limit: "deadline",
  setting: "its activeDeadlineSeconds",
};
export const STEP_TIMEOUT: Timer = { what: "the step", setting: "its timeout or activeDeadlineSeconds" };

export const workflowSuspended = cause("Suspended/workflow", "cancelled", () => ({
  summary: "the Workflow is suspended, so no further step starts.",
  fix: fixForSuspension(
    "set spec.suspend to false; argo resume would also pass any suspend step that waits for approval",
  ),
}));

export const awaitsResume = cause("Suspended/step", "definition", () => ({
  summary: "a suspend step waits for someone to resume it.",
  fix: "Such a step is often an approval. Whoever may give it runs argo resume with --node-field-selector; without that, it passes every suspend step that waits.",
}));

export const paused = cause("Suspended/pause", "definition", (duration: string) => ({
  summary: `a suspend step pauses it, with a duration of ${duration}.`,
}));

export const waitingForLock = cause("WaitingForLock", "resources", (kind: string, name: string, holders: string[]) => ({
  summary: `it waits for ${kind} "${name}"${holders.length > 0 ? `, which is held by Workflow ${quoted(holders)}` : ""}.`,
  fix: WAIT_ITS_TURN,
}));

export const postponed = cause("ParallelismLimit/controller", "resources", () => ({
  summary: "Argo's controller already runs as many Workflows as its parallelism or namespaceParallelism allows.",
  fix: WAIT_ITS_TURN,
}));

/** With no template, the limit is the Workflow's own. */
export const parallelismReached = cause(
  "ParallelismLimit/steps",
  "definition",
  (limit: number, holders: string[], template?: string) => ({
    summary: `${template ? `template "${template}"` : "the Workflow"}'s parallelism of ${limit} is taken up by ${quoted(holders)}; any further step waits.`,
  }),
);

export const workflowFailed = cause("RunFailed/argo", "definition", (said: string | undefined) => ({
  summary: `Argo failed the Workflow: ${said ?? "it gives no reason"}`,
  fix: "Correct what Argo names, and submit the Workflow again.",
}));

export const submissionFailed = cause("SubmissionFailed", "definition", (said: string | undefined) => ({
  summary: `Argo cannot start a Workflow from it: ${said}`,
  fix: "Correct what Argo names. The next Workflow starts on schedule.",
  isStuck: true,
}));

export const scheduleStopped = cause("Suspended/stop-strategy", "definition", () => ({
  summary: "its stopStrategy has ended the schedule, and it starts no run.",
  fix: "If it should go on, delete it with kubectl delete --cascade=orphan, which keeps its Workflows, and create it again. Argo does not resume it when stopStrategy changes.",
}));

export const lockCameLate = cause("WaitingForLock/too-long", "resources", (name: string) => ({
  summary: `its time ran out while it waited for lock "${name}", so it never ran.`,
  fix: "Find out what held the lock so long. If such a wait is normal, allow for it in the deadline.",
}));

/** Argo overwrites a step's reason for waiting when it fails the step. */
export const neverPlaced = cause("NoPod/too-long", "resources", (hasLock: boolean) => ({
  summary:
    "its time ran out before it had a pod on a node, so it never ran. Argo has not kept the reason for the wait.",
  fix: `Look for ${hasLock ? "a long holder of its lock, " : ""}a full ResourceQuota (kubectl describe quota) or a lack of nodes. While such a step waits, stepwarden explain names the reason.`,
}));

export const neverResumed = cause("TimedOut/approval", "cancelled", () => ({
  summary: "nobody resumed a suspend step before its time ran out.",
  fix: "Resume it sooner, with argo resume, or raise the Workflow's activeDeadlineSeconds.",
}));
