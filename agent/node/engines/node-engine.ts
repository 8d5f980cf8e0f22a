import type { FactName } from "../../../proto/observation.ts";
import type { Check } from "../../base/check.ts";
import type { Resource } from "../../base/resources.ts";
import type { Engine } from "../../engines/engine.ts";
import type { Destinations } from "../sinks/context.ts";
import type { Source } from "../sources/source.ts";

/** What an engine needs on the node, if it has objects of its own. `Yielded` names the facts that its source reads. */
export interface NodeEngine<Yielded extends FactName = never> {
  engine: Engine;
  /** Reads the engine's own objects, and declares every right that the engine needs. */
  source: Source<Yielded>;
  /** Without these, findings and progress go to the pod's annotations. */
  destinations?: Destinations;
  /** The kind of a pod's owner, if Kueue can manage that without marking the pod. */
  queuedOwner?: Resource;
  /** For `doctor`: the engine's CRDs, its main one first, and the verdict on which of them are served. */
  install?: { resources: Resource[]; check(served: boolean[]): Check };
}
