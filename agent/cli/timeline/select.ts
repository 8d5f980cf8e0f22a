import { UserError } from "../../base/errors.ts";
import { parseDuration } from "../../base/units.ts";
import type { PodName } from "./narrator.ts";

export interface Selection {
  pod?: string;
  workflow?: string;
  namespace?: string;
}

const KIND = /^(po|pods?|wf|workflows?|tr|taskruns?|jobs?)(\.[a-z0-9.]+)?\//i;
const UID_DIGITS = 8;

/** Returns nothing where every pod is wanted. */
export function selector({ pod, workflow, namespace }: Selection): ((pod: PodName) => boolean) | undefined {
  if (!pod && !workflow && !namespace) return undefined;
  const isOwner = pod !== undefined && KIND.test(pod) && !/^po/i.test(pod);
  const name = pod?.replace(KIND, "");
  const owner = workflow?.replace(KIND, "");
  const isNamed = (one: PodName, wanted: string): boolean =>
    pod === `${one.namespace}/${one.name}` ||
    (isOwner
      ? wanted === one.owner?.name
      : wanted === one.name || (wanted.length >= UID_DIGITS && one.uid.startsWith(wanted)));
  return (one) =>
    (name === undefined || isNamed(one, name)) &&
    (!owner || one.owner?.name === owner) &&
    (!namespace || one.namespace === namespace);
}

/** A duration back from now, or a moment, as milliseconds since 1970. A moment with no zone is in UTC, as the output is. */
export function parseSince(text: string, nowMs: number): number {
  const agoMs = parseDuration(text);
  if (agoMs !== undefined) return nowMs - agoMs;
  const [, day, time = "00:00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]{5,}))?(Z|[+-]\d\d:\d\d)?$/.exec(text) ?? [];
  const moment = day ? Date.parse(`${day}T${time}${zone}`) : Number.NaN;
  if (!Number.isNaN(moment)) return moment;
  throw new UserError(`--since takes a duration such as 90m or a time such as 2030-01-31T08:00Z, not "${text}"`);
}
