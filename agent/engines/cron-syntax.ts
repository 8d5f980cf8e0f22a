import { orUndefined } from "../base/errors.ts";
import { ZONE_PREFIX } from "./due-times.ts";

/** What the Go library of Kubernetes and Argo accepts. Croner accepts more, such as `L`, `#` and 7 for Sunday. */

const DESCRIPTOR = /^@(yearly|annually|monthly|weekly|daily|midnight|hourly|every (\d*\.?\d+[a-zµ]+)+)$/;
const RANGE = /^(?:[*?]|(\w+)(?:-(\w+))?)(?:\/0*[1-9]\d*)?$/;
const FIELDS: [name: string, least: number, most: number, words?: string][] = [
  ["minute", 0, 59],
  ["hour", 0, 23],
  ["day of the month", 1, 31],
  ["month", 1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"],
  ["day of the week", 0, 6, "sun mon tue wed thu fri sat"],
];

/** Why the controllers cannot read this schedule, in words that quote none of it. */
export function findScheduleError(schedule: string): string | undefined {
  const zone = ZONE_PREFIX.exec(schedule)?.[1];
  if (zone && !isTimeZone(zone)) return "its time zone is unknown";
  const text = schedule.replace(ZONE_PREFIX, "").trim();
  if (text.startsWith("@")) return DESCRIPTOR.test(text) ? undefined : "it is none of the forms that start with @";
  const fields = text.match(/\S+/g) ?? [];
  if (fields.length !== FIELDS.length) return `it must have ${FIELDS.length} fields, and has ${fields.length}`;
  const wrong = FIELDS.find(([, least, most, words], index) => {
    const toNumber = (word: string): number =>
      /^\d+$/.test(word) ? Number(word) : least + (words?.split(" ").indexOf(word.toLowerCase()) ?? -1);
    const isInRange = (range: string): boolean => {
      const [match, from = String(least), to = from] = RANGE.exec(range) ?? [];
      return !!match && least <= toNumber(from) && toNumber(from) <= toNumber(to) && toNumber(to) <= most;
    };
    return !fields[index]?.split(",").filter(Boolean).every(isInRange);
  });
  return wrong && `its ${wrong[0]} must be made of values or rising ranges from ${wrong[1]} to ${wrong[2]}`;
}

export function isTimeZone(timeZone: string): boolean {
  return timeZone === "Local" || !!orUndefined(() => new Intl.DateTimeFormat("en", { timeZone }));
}
