import type { Facts } from "../../../proto/observation.ts";
import { doubling } from "../../base/backoff.ts";
import { ok, warning } from "../../base/check.ts";
import { MINUTE, SECOND } from "../../base/clock.ts";
import { attemptOf, hasFailedStep } from "../../engines/tekton/attempt.ts";
import { tekton } from "../../engines/tekton/index.ts";
import { TASK_RUNS } from "../../engines/tekton/resources.ts";
import type { TaskRunObject } from "../../engines/tekton/status.ts";
import type { Api } from "../../kube/api.ts";
import { isEnded, isLive, withRole } from "../../model/pod.ts";
import type { PodState } from "../core/pod-state.ts";
import type { Probe } from "../sources/probe.ts";
import { OWNER_READS_PER_SECOND, readOwner } from "../sources/read-owner.ts";
import type { Source } from "../sources/source.ts";
import type { NodeEngine } from "./node-engine.ts";

const taskRunSource: Source<"taskRun"> = {
  facts: {
    taskRun: {
      origin: "its TaskRun",
      describe({ attempt, currentPod }): string {
        if (attempt !== "superseded") return "";
        return currentPod ? `its TaskRun has moved on to "${currentPod}"` : "its TaskRun has failed";
      },
      retention: ({ attempt }) => (attempt === "superseded" ? "trouble" : "evidence"),
      assumed: [{ attempt: "unknown", retriesLeft: 0 }, "its TaskRun could not be read"],
    },
  },
  rights: () => [
    { verbs: ["get"], resource: TASK_RUNS, lost: "SupersededAttempt, and knowing whether a TaskRun has a retry left" },
  ],
  start: ({ api }) => [taskRunProbe(api)],
};

export const tektonOnNode: NodeEngine<"taskRun"> = {
  engine: tekton,
  source: taskRunSource,
  install: {
    resources: [TASK_RUNS, { ...TASK_RUNS, apiVersion: "tekton.dev/v1beta1" }],
    check: ([current, old]) =>
      old && !current
        ? warning("tekton", "TaskRuns are not served as tekton.dev/v1", "SupersededAttempt", "upgrade Tekton Pipelines")
        : ok("tekton", current ? "TaskRuns are served" : "not installed"),
  },
};

/** Nothing on a pod changes when it is superseded, so one that looks left behind is checked on a timer. */
function taskRunProbe(api: Api): Probe<"taskRun"> {
  return {
    name: "taskRun",
    perSecond: OWNER_READS_PER_SECOND,
    schedule: {
      topic({ pod, facts }) {
        if (!pod.tekton || !isLive(pod)) return undefined;
        const steps = withRole(pod, "main");
        if (steps.some(hasFailedStep) || steps.every(isEnded)) return "ended";
        if (!pod.tekton.ready) return "unready";
        return facts.taskRun && facts.taskRun.value.attempt !== "current" ? "doubted" : undefined;
      },
      gapMs: ({ pod }, reads) => doubling(reads, pod.tekton?.ready ? 5 * SECOND : 15 * SECOND, 2 * MINUTE),
    },
    async read({ pod }: PodState): Promise<Facts["taskRun"] | undefined> {
      const read = await readOwner<TaskRunObject>(api, TASK_RUNS, pod);
      return read && attemptOf(pod, read.owner);
    },
  };
}
