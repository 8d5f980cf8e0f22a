import { clean } from "../base/text.ts";
import { msOf } from "../base/time.ts";
import { KINDS } from "../engines/catalog.ts";
import { isCause } from "../model/causes/cause.ts";
import type { Finding } from "../model/finding.ts";
import { type Kind, POD, type RunId } from "../model/kinds.ts";
import type { Reference, RunObject, Step } from "../model/run.ts";
import type { Assessment } from "./assess-run.ts";
import { logSourceOf } from "./assess-step.ts";
import type { Evidence } from "./evidence.ts";
import { lastWarning } from "./live-pod.ts";
import type { RunIndex } from "./run-index.ts";

/** A step that leaves its work to another object has that object's cause. */

export type Judged = Assessment & { evidence: Evidence };

/** Each step of a fan-out is compared with all the objects that could be its own, so their number is bounded. */
const MOST_CANDIDATES = 200;

export function kindReferredTo({ apiVersion, kind }: Reference): Kind | undefined {
  const groupOf = (version: string): string => version.replace(/\/?[^/]*$/, "");
  return KINDS.find(
    ({ name, resource, starts }) => name === kind && !starts && groupOf(resource.apiVersion) === groupOf(apiVersion),
  );
}

export function fitsReference(
  { metadata = {} }: RunObject,
  { createdMs: [fromMs, untilMs] = [0, Infinity], ownerUid }: Reference,
): boolean {
  const atMs = msOf(metadata.creationTimestamp) ?? 0;
  return (
    atMs >= fromMs && atMs <= untilMs && (!ownerUid || !!metadata.ownerReferences?.some(({ uid }) => uid === ownerUid))
  );
}

/** A generated name can fit several objects. */
export function findReferents(index: RunIndex, namespace: string, reference: Reference): RunId[] {
  const kind = kindReferredTo(reference);
  const { name, generateName = "" } = reference;
  if (!kind) return [];
  if (kind === POD) return name ? [{ kind, namespace, name }] : [];
  const objects = name
    ? [index.object({ kind, namespace, name }) ?? []].flat()
    : index.generatedFrom({ kind, namespace, name: generateName });
  const fitting = objects.filter((object) => fitsReference(object, reference));
  return fitting.length > MOST_CANDIDATES
    ? []
    : fitting.map(({ metadata }) => ({ kind, namespace, name: metadata?.name ?? "" }));
}

/** `judge` returns nothing for an object that must not be followed. */
export function followReferences(
  index: RunIndex,
  evidence: Evidence,
  judge: (id: RunId) => Judged | undefined,
): Evidence {
  if (!evidence.run.steps.some(({ reference }) => reference)) return evidence;
  const warnings = new Set(evidence.warnings);
  const steps = evidence.run.steps.map((step): Step => {
    const { reference } = step;
    if (!reference) return step;
    const refusal = index.unreadable.get(kindReferredTo(reference)?.resource.plural ?? "");
    if (refusal) warnings.add(`a step's cause may be in a ${reference.kind}, which cannot be read: ${refusal.message}`);
    const ids = findReferents(index, evidence.id.namespace, reference);
    return follow(
      step,
      reference,
      ids.flatMap((id) => judge(id) ?? []),
    );
  });
  return { ...evidence, run: { ...evidence.run, steps }, warnings: [...warnings] };
}

function follow(step: Step, reference: Reference, referents: Judged[]): Step {
  const hasEnded = step.phase === "failed";
  // Of several, one that has ended belongs to a step that has ended.
  const likely = referents.filter(({ verdict }) =>
    hasEnded ? verdict === "failed" : verdict !== "failed" && verdict !== "succeeded",
  );
  const candidates = likely.length > 0 ? likely : referents;
  const causes = candidates.map((each) => readReferent(reference, each, candidates.length));
  const [[cause], [referent]] = [causes, candidates];
  const name = candidates.length === 1 ? referent?.evidence.id.name : reference.name;
  const progress = `waiting for ${clean(reference.kind)}${name ? ` "${clean(name)}"` : ""}`;
  if (!cause || causes.some((each) => each?.key !== cause.key))
    return hasEnded || reference.kind === POD.name ? step : { ...step, progress, units: undefined };
  const origin = referent?.steps.find((each) => each.cause?.key === cause.key);
  const passedOn = { cause, log: origin && logSourceOf(origin) };
  if (!hasEnded) return { ...step, passedOn };
  // A timeout stays on record, as what followed.
  return isCause(step.cause, "TimedOut") || step.excuse === "collateral"
    ? { ...step, passedOn, heldBy: cause }
    : { ...step, passedOn, cause };
}

function readReferent(reference: Reference, referent: Judged, amongSoMany: number): Finding | undefined {
  const { evidence, steps, verdict, sinceMs, cause } = referent;
  const { id, pods } = evidence;
  if (id.kind === POD) {
    const [warning] = lastWarning(evidence.podEvents(id.name));
    return reference.read(pods.length > 0 ? { verdict, sinceMs, cause, pods, warning } : { pods, warning });
  }
  const read = reference.read({ verdict, sinceMs, cause, pods });
  const step = steps.find((each) => each.cause && each.cause.key === read?.key)?.step.name;
  const where = `${id.kind.name} "${id.name}"${step && step !== id.name ? `, step "${step}"` : ""}`;
  const detail =
    amongSoMany > 1
      ? `This is in ${where}, and in ${amongSoMany - 1} more that may be the step's.`
      : `This is in ${where}.`;
  return read && { ...read, container: undefined, details: [detail, ...(read.details ?? [])] };
}
