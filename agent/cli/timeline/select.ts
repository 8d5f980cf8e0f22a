import { UserError } from "../../base/errors.ts";
import { parseDuration } from "../../base/units.ts";
import { findKind } from "../explain/target.ts";
import type { PodName } from "./timeline-builder.ts";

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

/** A duration back from now, or a time, as milliseconds since 1970. A time with no zone is in UTC, as the output is. */
export function parseSince(text: string, nowMs: number): number {
  const agoMs = parseDuration(text);
  if (agoMs !== undefined) return nowMs - agoMs;
  const [, day, time = "00:00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]{5,}))?(Z|[+-]\d\d:\d\d)?$/.exec(text) ?? [];
  const entry = day ? Date.parse(`${day}T${time}${zone}`) : Number.NaN;
  if (!Number.isNaN(entry)) return entry;
  throw new UserError(`--since takes a duration such as 90m or a time such as 2030-01-31T08:00Z, not "${text}"`);
}
