import { NoAnswerError } from "../../base/errors.ts";
import { KINDS } from "../../engines/catalog.ts";
import { POD } from "../../model/kinds.ts";
import type { StepKey } from "../../model/step-key.ts";
import { keyOfName, keyOfRun } from "../../runs/run-index.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { listRuns } from "../list-runs.ts";
import { readTemplates } from "./read-templates.ts";
import type { StepPod } from "./step-pods.ts";

/** The runs that have some labels. History keeps no labels, so they are runs that still exist. */
export interface SelectedRuns {
  hasPod(pod: StepPod): boolean;
  hasTemplate(key: StepKey): boolean;
  warnings: string[];
}

export async function selectRuns(cluster: ClusterReader, labelSelector: string): Promise<SelectedRuns> {
  const runs = await listRuns(cluster, KINDS, labelSelector);
  const refusals = KINDS.flatMap(({ resource }) => cluster.refusals.get(resource.plural)?.message ?? []);
  if (runs.length === 0 && refusals.length > 0)
    throw new NoAnswerError(`no run that can be read has these labels: ${refusals[0]}`);
  const origins = runs.length > 0 ? (await readTemplates(cluster)).templates : undefined;
  const keys = new Set(runs.map(keyOfRun));
  const templates = new Set(runs.map((run) => `${run.namespace}/${origins?.originOf(run)?.template ?? run.template}`));
  return {
    hasPod: ({ namespace, name, owner, parent, run }) =>
      [owner, parent, { kind: POD.name, name }, run && { kind: run.engine, name: run.name }].some(
        (each) => each && keys.has(keyOfName(namespace, each)),
      ),
    hasTemplate: ({ namespace, template }) => templates.has(`${namespace}/${template}`),
    warnings: refusals.map((message) => `runs with these labels may be missing: ${message}`),
  };
}
