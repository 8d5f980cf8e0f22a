import { SECOND } from "../../../base/clock.ts";
import { TRYING } from "../../../model/progress/forms.ts";

const CLOCK_TIME = /\d\d:(\d\d):(\d\d)(?:[.,]\d{1,9})?/g;
const UNIX_TIME = /\b(\d{10})(?:\.\d{1,9}|\d{3})?\b/g;
const TRY_COUNT = /\b(?:attempt|retry|retrying|try)[ :=#(]{1,3}\d{1,9}/gi;
const DATE_WORDS = /\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|UTC|GMT)\b/g;
const NOT_YET = /\b(?:pending|queued|still|yet|down|no (?:answer|response|route|such)|not found|unreachable)\b/i;
/** Time zones differ by multiples of this. */
const ZONE_SECONDS = 15 * 60;
const NEAR_SECONDS = 5;

/**
 * A line without what differs between two rounds of a loop that gets nowhere: the time at which it was logged, and the
 * count of tries. Any other number or time may be the step's data, and stays.
 */
export function toGist(line: string, loggedAtMs: number): string {
  const lagSeconds = (seconds: number): number => loggedAtMs / SECOND - seconds;
  const gist = line
    .replace(CLOCK_TIME, (time, minutes, seconds) =>
      lagSeconds(Number(minutes) * 60 + Number(seconds)) % ZONE_SECONDS < NEAR_SECONDS ? "" : time,
    )
    .replace(UNIX_TIME, (time, seconds) => (Math.abs(lagSeconds(Number(seconds))) < NEAR_SECONDS ? "" : time))
    .replace(TRY_COUNT, "try");
  // A line that says nothing but the time is a heartbeat.
  return /[a-z]{2}/i.test(gist.replace(DATE_WORDS, "")) ? gist : line;
}

/** Work can repeat itself too, as in "message handled", so a loop that uses CPU or network must say that it waits. */
export function tellsOfWait(gist: string): boolean {
  return TRYING.test(gist) || NOT_YET.test(gist);
}
