import type { V1ObjectMeta } from "@kubernetes/client-node";
import { TEMPLATE_ANNOTATION } from "../../proto/names.ts";
import type { StepNames } from "../../proto/snapshot.ts";
import type { PodUsage } from "../../proto/usage.ts";
import { clean } from "../base/text.ts";

/** `generateName` adds five characters from an alphabet without vowels. Some words, such as `pgsql`, fit it too. */
const RANDOM_SUFFIX = /-[bcdfghjklmnpqrstvwxz2456789]{5}$/;
const TIME_SUFFIX = /-\d{8,19}$/;

/** What every run of one step shares. Usage and history are kept under it. */
export interface StepKey {
  namespace: string;
  template: string;
  step: string;
}

/** What the object of a run, or of a schedule, says of the template that it was made from. */
export interface Origin {
  template: string;
  /** `name`: nothing but its own name does. */
  source: "annotation" | "reference" | "generateName" | "name";
  /** Other names that a user may know the template by, such as that of its schedule. */
  aliases: string[];
}

export interface OriginClues {
  metadata?: V1ObjectMeta;
  /** The template that its engine says it was made from. */
  reference?: string;
  /** The origin of the schedule that started it. */
  schedule?: Origin;
}

/** The annotation comes first, then the engine's own references and owners, and `generateName` last. */
export function findOrigin({ metadata = {}, reference, schedule }: OriginClues): Origin {
  const clues: [Origin["source"], string | undefined][] = [
    ["annotation", readTemplateAnnotation(metadata)],
    ["annotation", schedule?.source === "annotation" ? schedule.template : undefined],
    ["reference", reference && clean(reference)],
    ["reference", schedule?.template],
    ["generateName", metadata.generateName && stripTime(metadata.generateName.replace(/[-.]+$/, ""))],
  ];
  const known = clues.filter(([, name]) => name);
  const [source, template = ""] = known[0] ?? ["name", stripTime(metadata.name ?? "")];
  return { template, source, aliases: [...known.flatMap(([, name]) => name ?? []), ...(schedule?.aliases ?? [])] };
}

/**
 * Joins what a pod says with what its run says. Without the run, the template may be only a guess, since not
 * every engine's pods name theirs. `hasNamedSteps` is false for a run of one step, which goes by its template's name.
 */
export function findStepKey(namespace: string, names: StepNames, run?: Origin, hasNamedSteps: boolean = true): StepKey {
  const isSettled = names.source === "annotation" || (names.source === "engine" && run?.source !== "annotation");
  const template = isSettled || !run ? names.template : run.template;
  return { namespace, template, step: !hasNamedSteps && names.step === names.template ? template : names.step };
}

/** An agent of 0.1.0 did not say where a template's name came from, but a guess can be told by making it again. */
export function readStepNames({ template, step, templateSource, parent, owner }: PodUsage): StepNames {
  const isGuess = template === guessTemplate((parent ?? owner)?.name);
  return { template, step, source: templateSource ?? (isGuess ? undefined : "engine") };
}

export function stepKeyId({ namespace, template, step }: StepKey): string {
  return JSON.stringify([namespace, template, step]);
}

export function readTemplateAnnotation(metadata: V1ObjectMeta | undefined): string | undefined {
  return clean(metadata?.annotations?.[TEMPLATE_ANNOTATION] ?? "", 120).trim() || undefined;
}

/** For a run that is known by its name alone: that name, less what looks as if it differs from run to run. */
export function guessTemplate(run: string = ""): string {
  return stripTime(run.replace(RANDOM_SUFFIX, ""));
}

/** A time in digits names a run, and never its template. */
export function stripTime(name: string): string {
  return clean(name.replace(TIME_SUFFIX, ""));
}
