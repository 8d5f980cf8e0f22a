import type { NamedRun } from "../../proto/engines.ts";
import { PODS } from "../base/resources.ts";
import type { Kind } from "../model/kinds.ts";
import type { RunPod } from "../model/run.ts";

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
