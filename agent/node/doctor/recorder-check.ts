import * as v from "valibot";
import { COVERAGE_ANNOTATION, LEASES, PROBLEM_ANNOTATION, type RecorderLease } from "../../../proto/history.ts";
import { parseAnnotation } from "../../base/annotation.ts";
import { type Check, ok, warning } from "../../base/check.ts";
import { SECOND } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { formatRoughly } from "../../base/units.ts";
import { checkRoutes } from "../../cluster/notify-status.ts";
import type { Api } from "../../kube/api.ts";

const NAME = "recorder";
const LOST = "the history of runs that are deleted meanwhile";
const SEE_LOG =
  "see its pod and its log: kubectl logs -l app.kubernetes.io/component=recorder, in the agent's namespace";
/** It renews its Lease every few seconds. */
const STALE_MS = 30 * SECOND;

/** `lease` is the name that the chart gives the agent, in its own namespace. */
export async function checkRecorder(
  api: Pick<Api, "send" | "access" | "serverTime">,
  lease: string | undefined,
): Promise<Check[]> {
  if (!lease) return [ok(NAME, "none was installed with this agent")];
  const { namespace } = api.access;
  const reply = await api.send<RecorderLease>({ verb: "get", resource: LEASES, namespace, name: lease });
  if (reply.status === 404) return [warning(NAME, "it has never started", LOST, SEE_LOG)];
  if (!reply.ok)
    return [warning(NAME, `its Lease cannot be read: ${reply.message}`, "this check", "allow get on that Lease")];
  return [checkHolder(reply.body, api.serverTime), ...checkRoutes(reply.body, api.serverTime)];
}

function checkHolder({ metadata: { annotations = {} }, spec }: RecorderLease, nowMs: number): Check {
  const { holderIdentity, renewTime } = spec ?? {};
  const ageOf = (time: string | undefined): number => nowMs - (msOf(time) ?? 0);
  if (!holderIdentity || ageOf(renewTime) > STALE_MS)
    return warning(NAME, `it stopped ${formatRoughly(ageOf(renewTime))} ago`, LOST, SEE_LOG);
  const { until } = parseAnnotation(v.object({ until: v.string() }), annotations[COVERAGE_ANNOTATION]) ?? {};
  const problem = annotations[PROBLEM_ANNOTATION] ?? (ageOf(until) > STALE_MS ? "it has not caught up yet" : undefined);
  const holder = clean(holderIdentity);
  return problem
    ? warning(NAME, `${holder}: ${clean(problem, 500)}`, LOST, SEE_LOG)
    : ok(NAME, `${holder} records runs`);
}
