import type { V1Pod } from "@kubernetes/client-node";
import type { EngineDeclaration } from "../../../proto/engines.ts";
import type { Owner, PodSnapshot } from "../../../proto/snapshot.ts";
import { type Description, hasLabels } from "../../model/engine.ts";
import { findStepKey, readTemplateAnnotation } from "../../model/step-key.ts";
import type { Engine } from "../engine.ts";
import { roleByName } from "../sidecars.ts";
import { joined, runOf, sharedNames } from "./names.ts";
import { chooseDeclared } from "./remedy.ts";
import { withRoles } from "./roles.ts";

/** What all declared engines do. It reads their settings from the snapshot, so a journal needs no declaration. */
export const declared: Engine = {
  name: "declared",
  matches: { labelSets: [] },
  describe: () => undefined,
  choose: chooseDeclared,
  isService: (pod) => !!pod.declared?.mayIdle,
  mayIdle: (pod) => !!pod.declared?.mayIdle,
  rules: [],
  kinds: [],
};

export function engineFrom(declaration: EngineDeclaration): Engine {
  const describe = (pod: V1Pod, owner: Owner | undefined): Description => {
    const { namespace } = pod.metadata ?? {};
    const run = runOf(pod, declaration);
    // A replacement must inherit the eviction count. It can have a new name, and from Spark a new index.
    const step = joined(pod, declaration.step) ?? run.step ?? owner?.name ?? "";
    return {
      traits: {
        step: `${run.engine}/${namespace}/${run.name}/${step}`,
        paused: false,
        declared: traitsOf(declaration),
      },
      roleOf: (container) => roleByName(container, pod.spec?.containers ?? []),
    };
  };
  return { ...declared, name: declaration.name, matches: { labelSets: declaration.match }, describe };
}

/** A recorded pod as these declarations would have it, or nothing if they leave its engine out. It keeps its roles. */
export function redeclared(pod: PodSnapshot, declarations: readonly EngineDeclaration[]): PodSnapshot | undefined {
  if (!pod.declared) return pod;
  const declaration = declarations.find(({ name }) => name === pod.engine);
  return declaration && { ...pod, declared: traitsOf(declaration) };
}

function traitsOf({ remedy, mayIdle }: EngineDeclaration): PodSnapshot["declared"] {
  return { ...(remedy && { remedy }), ...(mayIdle && { mayIdle }) };
}

/** Adds the names and the main containers that a pod's metadata gives, whichever engine runs the pod. */
export function withConventions(engine: Engine, declarations: readonly EngineDeclaration[]): Engine {
  const describe = (pod: V1Pod, owner: Owner | undefined): Description | undefined => {
    const description = engine.describe(pod, owner);
    if (!description) return undefined;
    const declaration = declarations.find(({ match }) => hasLabels(pod, match));
    const names = declaration && {
      run: runOf(pod, declaration),
      names: sharedNames(pod, declaration, description.traits.names),
    };
    const traits = { ...description.traits, ...names };
    const named = { ...description, traits: { ...traits, names: withAnnotation(traits, pod, owner, engine) } };
    return engine.knowsRoles ? named : withRoles(named, pod, declaration);
  };
  return { ...engine, describe };
}

function withAnnotation(
  { names, parent }: Description["traits"],
  pod: V1Pod,
  owner: Owner | undefined,
  { kinds }: Engine,
): PodSnapshot["names"] {
  const template = readTemplateAnnotation(pod.metadata);
  if (!template || !names) return names;
  const hasNamedSteps = kinds.some(({ name, hasNamedSteps }) => hasNamedSteps && name === (parent ?? owner)?.kind);
  const { step } = findStepKey("", names, { template, source: "annotation", aliases: [] }, hasNamedSteps);
  return { template, step, source: "annotation" };
}
