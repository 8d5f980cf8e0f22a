import type { RunSample, Settings } from "../../../proto/run-samples.ts";
import { orUndefined } from "../../base/errors.ts";
import { parseSize } from "../../base/units.ts";
import { readerFor } from "../../engines/readers.ts";
import type { Definition } from "../../model/definition.ts";
import type { RunId } from "../../model/kinds.ts";
import type { RunObject } from "../../model/run.ts";
import { ownerOf } from "../evidence.ts";
import { createHider } from "../hide-values.ts";
import type { RunIndex } from "../run-index.ts";
import { fingerprint, type Hash } from "./fingerprints.ts";
import type { Bound } from "./growth.ts";
import { groupAttempts, nameStep, type Subject, sampleRun } from "./sample.ts";
import { readPodSettings } from "./settings.ts";

export interface Hasher {
  keyId: string;
  hash: Hash;
}

/** All that a comparison needs of a run. */
export interface Profile {
  subject: Subject;
  sample: RunSample & { settings: Settings };
  bounds: Bound[];
}

/** The index holds what is left of the run. */
export function profileRun(subject: Subject, index: RunIndex, id: RunId, hasher: Hasher): Profile {
  const { object, children, definition } = readObjects(index, id);
  const ofPods = readPodSettings(subject, index.podsOf(id), createHider(object ? [object, ...children] : []));
  const values = object && definition && orUndefined(() => fingerprint(subject, object, definition, hasher.hash));
  const settings = { keyId: hasher.keyId, groups: [...ofPods, ...(values ?? [])] };
  const bounds = [...listLimits(subject, settings), ...listDeadlines(subject, definition)];
  const distinct = new Map(bounds.map((each) => [JSON.stringify([each.kind, each.step, each.container]), each]));
  return { subject, sample: { ...sampleRun(subject), settings }, bounds: [...distinct.values()] };
}

/** An object that is not as its engine would write it has no definition. */
export function readObjects(
  index: RunIndex,
  id: RunId,
): { object?: RunObject; children: RunObject[]; definition?: Definition } {
  const object = index.object(id);
  const owned = id.kind.child ? index.ownedBy(id, id.kind.child) : [];
  const children = owned.filter((child) => ownerOf(child, id.kind)?.uid === object?.metadata?.uid);
  const definition = object && orUndefined(() => readerFor(id.kind)?.readDefinition?.(object, children));
  return { object, children, definition };
}

/** A pod that is gone has left its limits in its usage, and one that runs has no usage yet. */
function listLimits(subject: Subject, { groups }: Settings): Bound[] {
  const limits = groups.flatMap(({ kind, step, container, values }) =>
    kind === "limit" ? { step, container, bound: parseSize(new Map(values).get("memory") ?? "") } : [],
  );
  const used = [...groupAttempts(subject)].flatMap(([step, attempts]) =>
    attempts
      .flatMap(({ usage }) => usage?.containers ?? [])
      .sort((a, b) => (a.peakBytes ?? 0) - (b.peakBytes ?? 0))
      .map(({ name, limits }) => ({ step, container: name, bound: limits.memoryBytes })),
  );
  return [...limits, ...used].flatMap(({ bound, ...place }) => (bound ? { kind: "memory", ...place, bound } : []));
}

function listDeadlines(subject: Subject, definition: Definition | undefined): Bound[] {
  const deadlines = [
    { step: undefined, bound: definition?.deadlineSeconds },
    ...(definition?.steps ?? []).map((each) => ({ step: nameStep(subject, each.name), bound: each.deadlineSeconds })),
  ];
  return deadlines.flatMap(({ step, bound }) => (bound && bound < Infinity ? { kind: "duration", step, bound } : []));
}
