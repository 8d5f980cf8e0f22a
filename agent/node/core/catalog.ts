import type { FactName } from "../../../proto/observation.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import type { EngineBehaviour } from "../../model/engine.ts";
import type { AnyRule, NodeRule } from "../../model/rule.ts";

/** The rules, engines and facts that the core runs with. It is given them, and names none. */
export interface Catalog {
  /** Most severe first. */
  rules: readonly AnyRule[];
  nodeRule: NodeRule;
  engineOf(pod: PodSnapshot): EngineBehaviour;
  facts: Record<FactName, { origin: string }>;
}
