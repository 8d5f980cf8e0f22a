import type { PodSnapshot } from "../../proto/snapshot.ts";
import { UserError } from "../base/errors.ts";
import { findKind } from "./target.ts";

export type PodName = Pick<PodSnapshot, "uid"> & Partial<Pick<PodSnapshot, "name" | "namespace" | "owner" | "parent">>;

export interface Selection {
  pod?: string;
  workflow?: string;
  namespace?: string;
}

const UID_DIGITS = 8;

/** A name as kubectl and our own commands print it. A word before the slash may be a kind, or else a namespace. */
interface Name {
  name: string;
  prefix?: string;
  kind?: string;
}

export function parseName(text: string): Name {
  const [, prefix, name = ""] = /^(?:([^/]+)\/)?(.*)$/s.exec(text.trim()) ?? [];
  return { name, prefix, kind: prefix && findKind(prefix)?.name };
}

/** Returns nothing where every pod is wanted. */
export function selector({ pod, workflow, namespace }: Selection): ((pod: PodName) => boolean) | undefined {
  if (pod === undefined && !workflow && !namespace) return undefined;
  const [ofPod, ofOwner] = [pod, workflow].map((text) => (text === undefined ? undefined : parseName(text)));
  if (ofPod?.name === "" || ofOwner?.name === "") throw new UserError("the name is empty");
  return (one) =>
    (!ofPod || isPod(one, ofPod) || (!!ofPod.kind && isOwner(one, ofPod))) &&
    (!ofOwner || isOwner(one, ofOwner)) &&
    (!namespace || one.namespace === namespace);
}

function isPod(one: PodName, { name, prefix, kind }: Name): boolean {
  const isNamed = name === one.name || (name.length >= UID_DIGITS && one.uid.startsWith(name));
  return isNamed && (!prefix || kind === "Pod" || prefix === one.namespace);
}

function isOwner({ owner, parent, namespace }: PodName, { name, prefix, kind }: Name): boolean {
  return [owner, parent].some((run) => run?.name === name && (!prefix || kind === run.kind || prefix === namespace));
}
