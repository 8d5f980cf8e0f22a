import { clean } from "../base/text.ts";

/** `generateName` adds five characters from an alphabet without vowels, and a schedule adds the time in digits. */
const RUN_SUFFIX = /-[bcdfghjklmnpqrstvwxz2456789]{5}$|-\d{8,10}$/;

/** A run's name without the part that differs from run to run. */
export function templateName(run: string = ""): string {
  return clean(run.replace(RUN_SUFFIX, ""));
}
