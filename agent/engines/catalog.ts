import type { V1Pod } from "@kubernetes/client-node";
import type { EngineDeclaration } from "../../proto/engines.ts";
import type { Reason } from "../../proto/findings.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import type { Kind } from "../model/kinds.ts";
import type { AnyRule, RuleDeclaration } from "../model/rule.ts";
import { toSnapshot } from "../model/snapshot/snapshot.ts";
import { COMMON_RULES } from "../rules/index.ts";
import { nodeUnhealthy } from "../rules/node-unhealthy.ts";
import { declared } from "./declared/index.ts";
import type { Engine } from "./engine.ts";
import { ENGINES, enginesWith } from "./index.ts";
import { labelled } from "./labelled/index.ts";

/** Joins the lists of rules and engines. All that varies with them is derived here. */

/** Most severe first. */
export const RULES: readonly AnyRule[] = [...COMMON_RULES, ...ENGINES.flatMap(({ rules }) => rules)].sort(
  (a, b) => b.severity - a.severity,
);

/** Every reason that can be reported, most severe first. */
export const DECLARATIONS: readonly RuleDeclaration[] = [...RULES, nodeUnhealthy];

/** Of objects with one name, the earlier kind is meant: a run of one step can share its name with its pod. */
export const KINDS: readonly Kind[] = ENGINES.flatMap(({ kinds }) => kinds);

export function engineOf(pod: PodSnapshot): Engine {
  return pod.declared ? declared : (ENGINES.find(({ name }) => name === pod.engine) ?? labelled);
}

export function ruleOf(reason: Reason): AnyRule | undefined {
  return RULES.find((rule) => rule.reason === reason);
}

/** Gives the function that reduces a Pod, where these declared engines are watched too. */
export function snapshotsWith(watched: readonly EngineDeclaration[]): (pod: V1Pod) => PodSnapshot | undefined {
  const engines = enginesWith(watched);
  return (pod) => toSnapshot(pod, engines);
}

export const snapshotOf = snapshotsWith([]);
