import type { Config } from "../../proto/config.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { ruleOf } from "../engines/catalog.ts";
import type { Finding } from "../model/finding.ts";
import { settingsOf } from "../model/rule.ts";

/** For a cause that has no rule, such as a crash loop or a pod that fits no node. Most rules wait as long. */
const USUAL_WAIT_MS = 2 * MINUTE;
/** The time for a restart or a retry to show that it has cured the step. */
const RETRY_MS = 30 * SECOND;

/** How long a run must be stuck for this cause before anyone is alerted. */
export function findStuckWait(cause: Finding, config: Config): number {
  if (cause.class === "cancelled") return Infinity;
  const rule = ruleOf(cause.reason);
  if (!rule) return USUAL_WAIT_MS;
  const { action, reportAfterMs, endAfterMs } = settingsOf(config, rule);
  if (action === "off") return Infinity;
  // An agent has waited before it reports, and so has a rule that is not early. The catalogue's causes have not.
  const ownMs = cause.isEarly || cause.outward ? reportAfterMs : 0;
  const isEndedSoon = (action === "end" || action === "fail") && endAfterMs <= USUAL_WAIT_MS;
  return Math.max(ownMs, isEndedSoon ? endAfterMs + RETRY_MS : rule.effect === "damages" ? RETRY_MS : 0);
}
