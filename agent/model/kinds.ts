import type { V1ObjectMeta } from "@kubernetes/client-node";
import type { NamedRun } from "../../proto/engines.ts";
import { PODS, type Resource } from "../base/resources.ts";

/** A kind of object that `explain`, `stuck` and `timeline` can be asked about. */
export interface Kind {
  name: string;
  resource: Resource;
  aliases: string[];
  /** The label by which its engine marks its pods. */
  podLabel?: string;
  /** For a run whose pods belong to its child runs, which also get the Events. */
  child?: Kind;
  /** The objects that keep its pods' reports, and the label that names the run on them. */
  reports?: { resource: Resource; label: string };
  /** For a schedule: the kind of run that it starts, and the label that names the schedule on those. */
  starts?: { kind: Kind; label?: string };
  /** Its steps have names of their own. The one step of any other kind of run goes by its template's name. */
  hasNamedSteps?: true;
  /** The template that the object says it was made from. Reading it takes the whole object. */
  findReference?(object: { metadata?: V1ObjectMeta }): string | undefined;
  /** A label that names its template, unless it repeats the run's own name. */
  templateLabel?: string;
  /** It stands for a declared engine, whose runs have no object. */
  isDeclared?: true;
}

export const POD: Kind = { name: "Pod", resource: PODS, aliases: ["pod", "po"] };

export const CLAIM = "PersistentVolumeClaim";

/** A run by its name. A name can be used again, so it means the latest run that had it. */
export interface RunId {
  kind: Kind;
  namespace: string;
  name: string;
}

/** A run with no object has its engine in place of a kind. */
export function namedRunId(namespace: string, { engine, name }: NamedRun): RunId {
  return { kind: { name: engine, resource: PODS, aliases: [], isDeclared: true }, namespace, name };
}
