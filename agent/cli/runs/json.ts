import type { Cause } from "../../base/run.ts";

/** A cause as the commands print it. */
export type CauseAnswer = Pick<Cause, "reason" | "summary" | "fix"> & { details: string[] };

export function causeAnswer({ reason, summary, details = [], fix }: Cause): CauseAnswer {
  return { reason, summary, details, fix };
}

export function timestampOf(ms: number | undefined): string | undefined {
  return ms ? new Date(ms).toISOString() : undefined;
}
