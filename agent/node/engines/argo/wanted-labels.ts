import { clean } from "../../../base/text.ts";
import { WORKFLOWS } from "../../../engines/argo/resources.ts";
import type { Workflow } from "../../../engines/argo/workflow.ts";
import type { Api } from "../../../kube/api.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { Probe } from "../../sources/probe.ts";
import { OWNER_READS_PER_SECOND, readOwner } from "../../sources/read-owner.ts";

const REMEMBERED_WORKFLOWS = 200;

/** A Workflow can be a megabyte, so it is read once for all its pods on the node. */
export function wantedLabelsProbe(api: Api): Probe<"wantedLabels"> {
  const byWorkflow = new Map<string, Promise<string[] | undefined>>();
  return {
    name: "wantedLabels",
    perSecond: OWNER_READS_PER_SECOND,
    schedule: {
      topic: ({ pod, facts }) => (pod.argo && !pod.argo.completed && !facts.wantedLabels ? "labels" : undefined),
      gapMs: () => 0,
    },
    async read({ pod }: PodState): Promise<string[] | undefined> {
      const id = `${pod.namespace}/${pod.owner?.uid}`;
      const reading = byWorkflow.getOrInsertComputed(id, () =>
        readOwner<Workflow>(api, WORKFLOWS, pod).then((read) => {
          if (!read?.owner) byWorkflow.delete(id);
          return read && labelsOf(read.owner);
        }),
      );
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
