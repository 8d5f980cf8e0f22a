import type { PodSnapshot } from "../../proto/snapshot.ts";
import { UserError } from "../base/errors.ts";
import { POD } from "../model/kinds.ts";
import { parseReference, type Reference } from "./target.ts";

export type PodName = Pick<PodSnapshot, "uid"> & Partial<Pick<PodSnapshot, "name" | "namespace" | "owner" | "parent">>;

export interface Selection {
  pod?: string;
  workflow?: string;
  namespace?: string;
}

const UID_DIGITS = 8;

/** Returns nothing where every pod is wanted. */
export function selector({ pod, workflow, namespace }: Selection): ((pod: PodName) => boolean) | undefined {
  if (pod === undefined && !workflow && !namespace) return undefined;
  const [ofPod, ofOwner] = [pod, workflow].map((text) => (text === undefined ? undefined : parseReference(text)));
  if (ofPod?.name === "" || ofOwner?.name === "") throw new UserError("the name is empty");
  return (one) =>
    (!ofPod || isPod(one, ofPod) || (!!ofPod.kind && isOwner(one, ofPod))) &&
    (!ofOwner || isOwner(one, ofOwner)) &&
    (!namespace || one.namespace === namespace);
}

function isPod(one: PodName, { name, prefix, kind }: Reference): boolean {
  const isNamed = name === one.name || (name.length >= UID_DIGITS && one.uid.startsWith(name));
  return isNamed && (!prefix || kind === POD || prefix === one.namespace);
}

function isOwner({ owner, parent, namespace }: PodName, { name, prefix, kind }: Reference): boolean {
  return [owner, parent].some(
    (run) => run?.name === name && (!prefix || kind?.name === run.kind || prefix === namespace),
  );
}
