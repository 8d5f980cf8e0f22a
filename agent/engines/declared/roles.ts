import type { V1Pod } from "@kubernetes/client-node";
import type { EngineDeclaration } from "../../../proto/engines.ts";
import { MAIN_CONTAINERS_ANNOTATION } from "../../../proto/names.ts";
import type { Description } from "../../model/engine.ts";
import { readKey } from "./names.ts";

/** Takes the main containers from the pod's annotation, or else from its engine's convention. */
export function withRoles(
  description: Description,
  pod: V1Pod,
  declaration: EngineDeclaration | undefined,
): Description {
  const names = pod.spec?.containers.map(({ name }) => name) ?? [];
  const helpers = names.filter((name) => declaration?.helperContainers?.some((pattern) => fits(name, pattern)));
  const inits = pod.spec?.initContainers?.map(({ name }) => name) ?? [];
  const asked = pod.metadata?.annotations?.[MAIN_CONTAINERS_ANNOTATION]
    ?.split(/[\s,]+/)
    .filter((name) => name && !inits.includes(name));
  const annotated = pick(names, asked);
  // Metaflow names a container after its step, whose underscores no container's name may have.
  const keyed = declaration?.mainContainerKey && readKey(pod, declaration.mainContainerKey)?.replaceAll("_", "-");
  const mains = annotated ?? pick(names, keyed ? [keyed] : []) ?? pick(names, declaration?.mainContainers);
  return {
    ...description,
    traits: { ...description.traits, ...(asked && !annotated && { badMainContainers: true }) },
    roleOf(container) {
      if (mains?.includes(container.name)) return "main";
      if (helpers.includes(container.name) && helpers.length < names.length) return "helper";
      return mains ? "sidecar" : description.roleOf(container);
    },
  };
}

/** One name that fits no container voids the list: it may be a misspelling of the one that does the work. */
function pick(names: string[], patterns: string[] = []): string[] | undefined {
  const found = patterns.map((pattern) => names.filter((name) => fits(name, pattern)));
  return found.length > 0 && found.every((some) => some.length > 0) ? found.flat() : undefined;
}

function fits(name: string, pattern: string): boolean {
  return pattern.endsWith("*") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
}
