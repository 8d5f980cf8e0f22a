import { UserError } from "../base/errors.ts";
import { parseDuration } from "../base/units.ts";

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
