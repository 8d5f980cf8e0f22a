import type { Cause } from "../model/run.ts";

/** A cause as the commands print it. */
export type CauseAnswer = Pick<Cause, "reason" | "summary" | "fix"> & { details: string[] };

export function causeAnswer({ reason, summary, details = [], fix }: Cause): CauseAnswer {
  return { reason, summary, details, fix };
}
