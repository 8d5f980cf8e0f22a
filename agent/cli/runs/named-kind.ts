import type { NamedRun } from "../../../proto/engines.ts";
import type { RunPod } from "../../base/run.ts";
import { PODS } from "../../kube/call.ts";
import type { Kind } from "../../kube/kinds.ts";

/** A run with no object is shown with its engine in place of a kind. */
export function kindOfNamed({ engine }: NamedRun): Kind {
  return { name: engine, resource: PODS, aliases: [] };
}

/** As `explain` takes it. */
export function idOfNamed({ engine, name }: NamedRun): string {
  return `${engine}/${name}`;
}

export function partOf(pods: RunPod[]): string | undefined {
  const run = pods.find(({ snapshot }) => snapshot.run)?.snapshot.run;
  return run && idOfNamed(run);
}
