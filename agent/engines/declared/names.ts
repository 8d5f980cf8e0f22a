import type { V1Pod } from "@kubernetes/client-node";
import type { EngineDeclaration, NamedRun } from "../../../proto/engines.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { clean } from "../../base/text.ts";
import { guessTemplate, stripTime } from "../../model/step-key.ts";

/** Jenkins names a build by its address, such as `job/deploy/17/`. */
const BUILD_NUMBER = /\/\d+$/;

export function readKey({ metadata }: V1Pod, key: string): string | undefined {
  const holder = [metadata?.labels, metadata?.annotations].find((map) => map && Object.hasOwn(map, key));
  return clean(holder?.[key] ?? "", 120).replace(/\/$/, "") || undefined;
}

export function joined(pod: V1Pod, keys: string[] = []): string | undefined {
  return keys.flatMap((key) => readKey(pod, key) ?? []).join("/") || undefined;
}

/** A part of a run's name would merge many runs, so a pod that lacks one is a run of its own, or its owner's. */
export function runOf(pod: V1Pod, declaration: EngineDeclaration): NamedRun {
  const { name = "", ownerReferences = [] } = pod.metadata ?? {};
  const whole = declaration.run.every((key) => readKey(pod, key)) ? joined(pod, declaration.run) : undefined;
  const [step, index] = [joined(pod, declaration.step), joined(pod, declaration.index)];
  // Nextflow's name for a task starts with that of its process.
  const shown = step && index && !index.startsWith(step) ? `${step}(${index})` : (index ?? step);
  return {
    engine: declaration.name,
    name: whole ?? clean(ownerReferences.find(({ controller }) => controller)?.name ?? name),
    ...(shown && { step: shown }),
  };
}

/** These become metric labels, so the run's own name never stands in for a missing one. */
export function sharedNames(
  pod: V1Pod,
  declaration: EngineDeclaration,
  otherwise: PodSnapshot["names"],
): NonNullable<PodSnapshot["names"]> {
  const given = joined(pod, declaration.template);
  // Where one label names both, such as a JobSet's, the template's name may have been generated for the run.
  const namesRun = String(declaration.template) === String(declaration.run);
  const own = given && (namesRun ? guessTemplate : stripTime)(given.replace(BUILD_NUMBER, ""));
  const template = own || (otherwise?.template ?? declaration.name);
  const source = own || !otherwise ? "engine" : otherwise.source;
  const step = joined(pod, declaration.step) ?? (own || (otherwise?.step ?? template));
  return { template, step, ...(source && { source }) };
}
