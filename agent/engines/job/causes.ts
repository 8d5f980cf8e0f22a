import { cause } from "../../model/causes/cause.ts";
import { fixForSuspension, type Timer } from "../../model/causes/run.ts";

export const JOB_DEADLINE: Timer = { what: "the Job", limit: "deadline", setting: "its activeDeadlineSeconds" };

export const jobSuspended = cause("Suspended/job", "cancelled", () => ({
  summary: "the Job is suspended.",
  fix: fixForSuspension("set spec.suspend to false"),
}));

export const noParallelism = cause("Suspended/parallelism", "cancelled", () => ({
  summary: "the Job's parallelism is 0.",
  fix: fixForSuspension("raise spec.parallelism"),
}));

export const queued = cause("Suspended/kueue", "resources", (queue: string) => ({
  summary: `the Job waits in Kueue's queue "${queue}".`,
  fix: "Kueue resumes it when the queue has room. Its Workload object says what is short, and whether it has been deactivated.",
}));

export const deactivated = cause("Suspended/kueue-deactivated", "resources", () => ({
  summary: "the Job's Workload has been deactivated, so Kueue will not resume it.",
  fix: "Find out why: by a person, after too many requeues, or at its time limit. To queue it again, set the Workload's spec.active to true.",
  isStuck: true,
}));

export const indexesFailed = cause("IndexFailed", "step", (indexes: string) => ({
  summary: `these indexes have failed for good, and are not tried again: ${indexes}.`,
}));

export const parallelismReached = cause(
  "ParallelismLimit/job",
  "definition",
  (limit: number | undefined, done: number, completions: number | undefined, left: number) => ({
    summary: `the Job's parallelism of ${limit} is taken up; ${done} of ${completions} are done, and ${left} yet to start.`,
  }),
);

export const noPod = cause("NoPod", "infrastructure", () => ({
  summary: "the Job has made no pod, and no Event says why.",
  fix: "Look for a ResourceQuota, a LimitRange or an admission webhook that refuses its pod.",
}));

export const gaveUpRestarting = cause("PodGone/job", "step", (reason: string | undefined) => ({
  summary: `the Job failed (${reason}), and no failed pod can be found to say why.`,
  fix: "Under restartPolicy OnFailure the Job deletes its pod when it gives up. With Never, the pod and its log stay.",
}));

export const noFailedPod = cause("PodGone/job-deleted", "step", (reason: string | undefined) => ({
  summary: `the Job failed (${reason}), and no failed pod can be found to say why.`,
  fix: "Look for its pods' logs wherever your cluster ships them.",
}));
