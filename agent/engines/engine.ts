import type { Role } from "../../proto/snapshot.ts";
import type { EngineBehaviour } from "../model/engine.ts";
import type { Kind } from "../model/kinds.ts";
import type { AnyRule } from "../model/rule.ts";

/** All that an engine declares. What it needs on the node is a `NodeEngine`. */
export interface Engine extends EngineBehaviour {
  /** Rules that concern this engine alone. */
  rules: readonly AnyRule[];
  kinds: readonly Kind[];
  /** The names of the containers that it adds to a step's pod, besides its helpers. */
  ownContainers?: Partial<Record<Role, RegExp>>;
}
