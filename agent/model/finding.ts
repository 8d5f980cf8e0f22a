import type { CauseClass, Reason, SizeToSet } from "../../proto/findings.ts";

/** Gives a text that may leave the cluster in place of this one. */
export type Hide = (text: string) => string;

/** A problem or a wait, whether a rule found it or it is one of the catalogue's causes. */
export interface Finding {
  reason: Reason;
  class: CauseClass;
  /** Equal for findings that are one problem, on whatever run or pod. It is made of fields, and never of our words. */
  key: string;
  /** What is the matter. It names no run or pod, since it also heads a group of them. */
  summary: string;
  fix?: string;
  /** The same words, fit to leave the cluster: each outside text that they quote has been through `hide`. */
  outward?: (hide: Hide) => { summary: string; fix?: string };
  /** `cause` in `StoredFinding`. */
  code?: string;
  /** The evidence, such as the scheduler's own words. */
  details?: string[];
  container?: string;
  /** As in `StoredFinding`. */
  limitBytes?: number;
  size?: SizeToSet;
  /** It will not pass until someone changes something. */
  isStuck?: boolean;
  sinceMs?: number;
  /** A rule gives it without its wait, since the error is on record. */
  isEarly?: boolean;
  /** The engine has failed and has said why, so the log of the container that exited adds nothing. */
  omitsLog?: boolean;
}

export function formatMessage({ reason, summary, fix }: Pick<Finding, "reason" | "summary" | "fix">): string {
  return `${reason}: ${summary}${fix ? ` ${fix}` : ""}`;
}
