import type { V1Pod } from "@kubernetes/client-node";
import type { Config } from "../proto/config.ts";
import type { EngineDeclaration } from "../proto/engines.ts";
import type { Reason } from "../proto/findings.ts";
import type { FactName } from "../proto/observation.ts";
import type { PodSnapshot } from "../proto/snapshot.ts";
import { actionRights } from "./actions/requests.ts";
import type { Catalog } from "./core/catalog.ts";
import type { AnyRule, RuleDeclaration } from "./core/rule.ts";
import { declared } from "./engines/declared/index.ts";
import type { Engine } from "./engines/engine.ts";
import { ENGINES, enginesWith } from "./engines/index.ts";
import { labelled } from "./engines/labelled/index.ts";
import type { Kind } from "./kube/kinds.ts";
import type { Right } from "./kube/rights.ts";
import { COMMON_RULES } from "./rules/index.ts";
import { nodeUnhealthy } from "./rules/node-unhealthy.ts";
import type { Destinations } from "./sinks/destinations.ts";
import { sinkRights } from "./sinks/rights.ts";
import { COMMON_SOURCES } from "./sources/index.ts";
import { toSnapshot } from "./sources/pods/snapshot.ts";
import type { FactDeclaration, Source } from "./sources/source.ts";

/** Joins the lists of rules, sources and engines. All that varies with them is derived here. */

type Listed = (typeof COMMON_SOURCES)[number] | (typeof ENGINES)[number]["source"];
type FactsOf<One> = One extends { facts: infer Declared } ? keyof Declared : never;

export const SOURCES: readonly Source[] = [...COMMON_SOURCES, ...ENGINES.flatMap<Source>(({ source }) => source ?? [])];

/** This assignment fails to compile, and names the fact, if no listed source declares one of `Facts`. */
export const FACTS: Record<FactName, FactDeclaration<unknown>> = Object.fromEntries(
  SOURCES.flatMap(({ facts }) => Object.entries(facts)),
) as Record<FactsOf<Listed>, FactDeclaration<unknown>>;

const RULES: readonly AnyRule[] = [...COMMON_RULES, ...ENGINES.flatMap(({ rules }) => rules)].sort(
  (a, b) => b.gravity - a.gravity,
);

/** Every reason that can be reported, gravest first. */
export const DECLARATIONS: readonly RuleDeclaration[] = [...RULES, nodeUnhealthy];

/** Of objects with one name, the earlier kind is meant: a run of one step can share its name with its pod. */
export const KINDS: readonly Kind[] = ENGINES.flatMap(({ kinds }) => kinds);

export const CATALOG: Catalog = { rules: RULES, nodeRule: nodeUnhealthy, engineOf, facts: FACTS };

export function engineOf(pod: PodSnapshot): Engine {
  return pod.declared ? declared : (ENGINES.find(({ name }) => name === pod.engine) ?? labelled);
}

export function destinationsOf(pod: PodSnapshot): Destinations {
  return engineOf(pod).destinations;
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

export function rightsFor(config: Config): Right[] {
  return [...SOURCES.flatMap((source) => source.rights(config)), ...sinkRights(config), ...actionRights(config)];
}
