import type { V1Job } from "@kubernetes/client-node";
import type { Facts } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { doubling } from "../../../base/backoff.ts";
import { MINUTE, SECOND } from "../../../base/clock.ts";
import { clean } from "../../../base/text.ts";
import { isEnded, isLive, withRole } from "../../../core/pod.ts";
import type { PodState } from "../../../core/pod-state.ts";
import type { Api } from "../../../kube/api.ts";
import { JOBS, type Resource, TASK_RUNS, WORKFLOWS } from "../../../kube/call.ts";
import { isTransient } from "../../../kube/reply.ts";
import type { Probe } from "../../../sources/probe.ts";
import { ignoresDisruption } from "../../job/failure-policy.ts";
import { attemptOf, type TaskRun } from "../../tekton/attempt.ts";

/** Probes that read a pod's owner. */

const PER_SECOND = 5;
const REMEMBERED_WORKFLOWS = 200;

/** A live read. `owner` is absent where it is gone, forbidden, or another object by the same name. */
async function readOwner<T extends { metadata?: { uid?: string } }>(
  api: Api,
  resource: Resource,
  { namespace, owner }: PodSnapshot,
): Promise<{ owner?: T } | undefined> {
  if (!owner || !/^[a-z0-9][-.a-z0-9]*$/.test(owner.name)) return {};
  const reply = await api.send<T>({ verb: "get", resource, namespace, name: owner.name });
  if (!reply.ok) return isTransient(reply) ? undefined : {};
  return reply.body.metadata?.uid === owner.uid ? { owner: reply.body } : {};
}

/** A Job that cannot be read is taken for an ordinary one, whose pods are never evicted. */
export function jobProbe(api: Api): Probe<"job"> {
  return {
    name: "job",
    perSecond: PER_SECOND,
    async read({ pod }: PodState): Promise<Facts["job"] | undefined> {
      const read = await readOwner<V1Job>(api, JOBS, pod);
      return read && { ignoresDisruption: !!read.owner && ignoresDisruption(read.owner) };
    },
  };
}

/** Nothing on a pod changes when it is superseded, so one that looks left behind is checked on a timer. */
export function taskRunProbe(api: Api): Probe<"taskRun"> {
  return {
    name: "taskRun",
    perSecond: PER_SECOND,
    schedule: {
      topic({ pod, facts }) {
        if (!pod.tekton || !isLive(pod)) return undefined;
        const steps = withRole(pod, "main");
        const hasFailed = steps.some(({ exitCode, reason }) => exitCode || reason === "OOMKilled");
        if (hasFailed || steps.every(isEnded)) return "ended";
        if (!pod.tekton.ready) return "unready";
        return facts.taskRun && facts.taskRun.value.attempt !== "current" ? "doubted" : undefined;
      },
      gapMs: ({ pod }, reads) => doubling(reads, pod.tekton?.ready ? 5 * SECOND : 15 * SECOND, 2 * MINUTE),
    },
    async read({ pod }: PodState): Promise<Facts["taskRun"] | undefined> {
      const read = await readOwner<TaskRun>(api, TASK_RUNS, pod);
      return read && attemptOf(pod, read.owner);
    },
  };
}

interface WorkflowSpec {
  podMetadata?: { labels?: Record<string, string> };
}

interface Workflow {
  metadata?: { uid?: string };
  spec?: WorkflowSpec;
  status?: { storedWorkflowTemplateSpec?: WorkflowSpec };
}

/** A Workflow can be a megabyte, so it is read once for all its pods on the node. */
export function wantedLabelsProbe(api: Api): Probe<"wantedLabels"> {
  const byWorkflow = new Map<string, Promise<string[] | undefined>>();
  return {
    name: "wantedLabels",
    perSecond: PER_SECOND,
    schedule: {
      topic: ({ pod, facts }) => (pod.argo && !pod.argo.completed && !facts.wantedLabels ? "labels" : undefined),
      gapMs: () => 0,
    },
    async read({ pod }: PodState): Promise<string[] | undefined> {
      const id = `${pod.namespace}/${pod.owner?.uid}`;
      const reading =
        byWorkflow.get(id) ??
        readOwner<Workflow>(api, WORKFLOWS, pod).then((read) => {
          if (!read?.owner) byWorkflow.delete(id);
          return read && labelsOf(read.owner);
        });
      byWorkflow.set(id, reading);
      for (const stale of [...byWorkflow.keys()].slice(0, -REMEMBERED_WORKFLOWS)) byWorkflow.delete(stale);
      return reading;
    },
  };
}

function labelsOf(workflow: Workflow | undefined): string[] {
  const { podMetadata } = workflow?.status?.storedWorkflowTemplateSpec ?? workflow?.spec ?? {};
  const keys = Object.keys(podMetadata?.labels ?? {}).filter((key) => !/^workflows\.argoproj\.io\/|\{\{/.test(key));
  return keys.slice(0, 100).map((key) => clean(key, 317));
}
