import type { FactName } from "../../proto/observation.ts";
import type { Check } from "../base/check.ts";
import type { EngineBehaviour } from "../core/engine.ts";
import type { AnyRule } from "../core/rule.ts";
import type { Resource } from "../kube/call.ts";
import type { Kind } from "../kube/kinds.ts";
import type { Destinations } from "../sinks/destinations.ts";
import type { Source } from "../sources/source.ts";

/** All that an engine declares. `Yielded` names the facts that its source reads. */
export interface Engine<Yielded extends FactName = never> extends EngineBehaviour {
  /** Rules that concern this engine alone. */
  rules: readonly AnyRule[];
  /** Reads the engine's own objects, and declares every right that the engine needs. */
  source: Source<Yielded> | undefined;
  destinations: Destinations;
  kinds: readonly Kind[];
  /** Its pods show which containers do the work, so no annotation or declaration overrules `roleOf`. */
  knowsRoles?: true;
  /** The init containers that it adds to a step's pod. */
  ownInitContainers?: readonly string[];
  /** For `doctor`: the engine's CRDs, its main one first, and the verdict on which of them are served. */
  install: { resources: Resource[]; check(served: boolean[]): Check } | undefined;
}
