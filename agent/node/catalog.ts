import type { Config } from "../../proto/config.ts";
import type { FactName } from "../../proto/observation.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import type { Resource } from "../base/resources.ts";
import { engineOf, RULES } from "../engines/catalog.ts";
import type { Right } from "../kube/rights.ts";
import { nodeUnhealthy } from "../rules/node-unhealthy.ts";
import { actionRights } from "./actions/requests.ts";
import type { Catalog } from "./core/catalog.ts";
import { NODE_ENGINES } from "./engines/index.ts";
import { type Destinations, POD_ANNOTATIONS } from "./sinks/context.ts";
import { sinkRights } from "./sinks/rights.ts";
import { COMMON_SOURCES } from "./sources/index.ts";
import type { FactDeclaration, Source } from "./sources/source.ts";

/** Joins the sources, and what each engine needs on the node, to the rules and engines. */

type Listed = (typeof COMMON_SOURCES)[number] | (typeof NODE_ENGINES)[number]["source"];
type FactsOf<One> = One extends { facts: infer Declared } ? keyof Declared : never;

export const SOURCES: readonly Source[] = [...COMMON_SOURCES, ...NODE_ENGINES.map(({ source }) => source)];

/** This assignment fails to compile, and names the fact, if no listed source declares one of `Facts`. */
export const FACTS: Record<FactName, FactDeclaration<unknown>> = Object.fromEntries(
  SOURCES.flatMap(({ facts }) => Object.entries(facts)),
) as Record<FactsOf<Listed>, FactDeclaration<unknown>>;

export const CATALOG: Catalog = { rules: RULES, nodeRule: nodeUnhealthy, engineOf, facts: FACTS };

export function destinationsOf(pod: PodSnapshot): Destinations {
  return NODE_ENGINES.find(({ engine }) => engine === engineOf(pod))?.destinations ?? POD_ANNOTATIONS;
}

export function findQueuedOwner(pod: PodSnapshot): Resource | undefined {
  return NODE_ENGINES.find(({ engine }) => engine === engineOf(pod))?.queuedOwner;
}

export function rightsFor(config: Config): Right[] {
  return [
    ...SOURCES.flatMap((source) => source.rights?.(config) ?? []),
    ...sinkRights(config),
    ...actionRights(config),
  ];
}
