import type { V1Condition, V1Job } from "@kubernetes/client-node";
import { msOf, timeOf } from "../../base/time.ts";
import { quote } from "../../model/causes/cause.ts";
import type { Finding } from "../../model/finding.ts";
import type { Kind } from "../../model/kinds.ts";
import type { Companion, RunContext, RunObject } from "../../model/run.ts";
import { deactivated, queued } from "./causes.ts";

interface Workload extends RunObject {
  spec?: { active?: boolean };
  status?: { conditions?: V1Condition[] };
}

export const QUEUE_LABEL = "kueue.x-k8s.io/queue-name";
/** A cluster serves one or both. */
const WORKLOADS = ["v1beta2", "v1beta1"].map(
  (version): Kind => ({
    name: "Workload",
    resource: { apiVersion: `kueue.x-k8s.io/${version}`, plural: "workloads" },
    aliases: [],
  }),
);

export function workloadsOf({ metadata, spec }: V1Job): Companion[] {
  return spec?.suspend && metadata?.labels?.[QUEUE_LABEL] ? WORKLOADS.map((kind) => ({ kind })) : [];
}

/** Why Kueue keeps a Job suspended. Where its Workload may not be read, the Job's Events tell for an hour. */
export function readQueue({ metadata }: V1Job, { owned, events }: RunContext): Finding | undefined {
  const queue = metadata?.labels?.[QUEUE_LABEL];
  if (!queue) return undefined;
  const workload: Workload | undefined = owned("Workload").at(-1);
  const condition = (name: string, value: string): V1Condition | undefined =>
    workload?.status?.conditions?.find(({ type, status }) => type === name && status === value);
  if (workload?.spec?.active === false) {
    const eviction = condition("Evicted", "True");
    const details = [`Its Workload is "${workload.metadata?.name}".`, ...quote(eviction?.message)];
    return { ...deactivated(), details, sinceMs: msOf(eviction?.lastTransitionTime) };
  }
  if (workload) return { ...queued(queue), details: quote(condition("QuotaReserved", "False")?.message) };
  const last = events
    .filter(({ reason }) => reason === "Started" || reason === "Stopped")
    .sort((a, b) => timeOf(a) - timeOf(b))
    .at(-1);
  return last?.message?.includes("deactivated") ? { ...deactivated(), details: quote(last.message) } : queued(queue);
}
