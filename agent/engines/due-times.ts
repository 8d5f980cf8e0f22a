import { Cron } from "croner";
import { SECOND } from "../base/clock.ts";
import { parseDuration } from "../base/units.ts";

/** Kubernetes and Argo read a schedule with the same Go library. This follows its dialect. */

export interface Timetable {
  schedules: string[];
  /** Without one, a schedule is in its controller's zone, which nothing shows. */
  timeZone?: string;
  /** When the latest run was due. */
  lastStartMs?: number;
}

type Zone = { timezone: string } | { utcOffset: number };

export const ZONE_PREFIX = /^(?:CRON_)?TZ=(\S+)\s+/;
const UTC: Zone = { utcOffset: 0 };
const EVERY_ZONE: Zone[] = Array.from({ length: 53 }, (_, halfHours) => ({ utcOffset: (halfHours - 24) * 30 }));

/**
 * The first `most` times in `(afterMs, untilMs]` at which a run was due. Where the zone is in doubt, they are those of
 * the zone that gives the fewest. A schedule that cannot be read has none.
 */
export function dueTimes(timetable: Timetable, afterMs: number, untilMs: number, most: number): number[] {
  const timesIn = (zone: Zone, count: number): number[] => {
    const all = timetable.schedules.flatMap((text) => nextTimes(text, zone, afterMs, count));
    return [...new Set(all)]
      .filter((ms) => ms <= untilMs)
      .sort((a, b) => a - b)
      .slice(0, count);
  };
  const { timeZone, lastStartMs, schedules } = timetable;
  const zone = timeZone ? { timezone: timeZone } : UTC;
  if (timesIn(zone, 1).length === 0) return [];
  const fits = (each: Zone): boolean =>
    !!lastStartMs && schedules.some((text) => nextTimes(text, each, lastStartMs - SECOND, 1)[0] === lastStartMs);
  if (timeZone || fits(UTC)) return timesIn(zone, most);
  const fitting = EVERY_ZONE.filter(fits);
  const candidates = (fitting.length > 0 ? fitting : EVERY_ZONE).map((each) => ({
    each,
    firstMs: timesIn(each, 1)[0] ?? Number.MAX_SAFE_INTEGER,
  }));
  const [latest] = candidates.sort((a, b) => b.firstMs - a.firstMs);
  return timesIn(latest?.each ?? UTC, most);
}

function nextTimes(text: string, zone: Zone, afterMs: number, count: number): number[] {
  const timezone = ZONE_PREFIX.exec(text)?.[1];
  const pattern = text.replace(ZONE_PREFIX, "").trim();
  if (pattern.startsWith("@every ")) {
    const everyMs = parseDuration(pattern.slice("@every ".length));
    return everyMs ? Array.from({ length: count }, (_, index) => afterMs + (index + 1) * everyMs) : [];
  }
  try {
    const cron = new Cron(pattern, { mode: "5-part", sloppyRanges: true, ...(timezone ? { timezone } : zone) });
    // biome-ignore lint/style/noRestrictedGlobals: this reads no clock.
    const after = new Date(afterMs);
    // Croner moves a time that a change to summer time leaves out, and the controllers skip it.
    return cron
      .nextRuns(count + 1, after)
      .filter((date) => cron.match(date))
      .map(Number);
  } catch {
    return [];
  }
}
