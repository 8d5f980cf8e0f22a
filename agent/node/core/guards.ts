import { KEEP_ANNOTATION, MAIN_CONTAINERS_ANNOTATION } from "../../../proto/names.ts";
import { doubling } from "../../base/backoff.ts";
import { MINUTE, SECOND } from "../../base/clock.ts";
import { plural } from "../../base/text.ts";
import { formatDuration } from "../../base/units.ts";
import { hasSucceeded, withRole } from "../../model/pod.ts";
import type { Prognosis } from "../../model/symptom.ts";
import { recentEnds } from "./budgets.ts";
import { type Candidate, type DecisionResult, refuse, wait } from "./candidate.ts";

/** Gives a reason not to end the pod now, or nothing. */
export type Guard = (c: Candidate) => DecisionResult | undefined;

const kept: Guard = ({ state, reason }) =>
  state.pod.keep ? refuse(reason, "kept", `it is annotated ${KEEP_ANNOTATION}`) : undefined;

const paused: Guard = ({ state, reason }) =>
  state.pod.paused ? refuse(reason, "paused", "it is paused for debugging, or kept on purpose") : undefined;

const mainUnknown: Guard = ({ state, reason }) =>
  state.pod.badMainContainers
    ? refuse(
        reason,
        "work-in-progress",
        `${MAIN_CONTAINERS_ANNOTATION} does not fit its containers, so any may be at work`,
      )
    : undefined;

/** Ending such a pod would turn a success into a failure, or run the work twice. */
const mainSucceeded: Guard = ({ state, reason, rule, prognosis }) => {
  if (rule.endsAfterSuccess) return undefined;
  const mains = withRole(state.pod, "main");
  const succeeded = prognosis === "dead" ? mains.some(hasSucceeded) : mains.length > 0 && mains.every(hasSucceeded);
  return succeeded ? refuse(reason, "main-succeeded", "its main container has succeeded") : undefined;
};

export function endsAt({ endAfterMs, symptom, prognosisSince }: Candidate): number {
  return Math.max(prognosisSince, symptom.aliveAt ?? -Infinity) + endAfterMs;
}

function couldStillStart(prognosis: Prognosis): boolean {
  return prognosis === "may-start" || prognosis === "blocked";
}

const breaker: Guard = ({ prognosis, breakerOpen, reason }) => {
  if (!couldStillStart(prognosis) || !breakerOpen) return undefined;
  const ended = prognosis === "blocked" ? "failed" : "evicted";
  const why = `many pods fail on this node for one cause, so none that could still start is ${ended}`;
  return refuse(reason, "breaker-open", why);
};

const grace: Guard = (c) => {
  const why = `it is ended once this has lasted ${formatDuration(c.endAfterMs)}`;
  return c.now < endsAt(c) ? wait(c.reason, "grace", why, endsAt(c)) : undefined;
};

const nodeWarmup: Guard = ({ prognosis, node, config, reason, now }) => {
  const warmAt = node.upSince + config.limits.nodeWarmupMs;
  if (!couldStillStart(prognosis) || now >= warmAt) return undefined;
  return wait(
    reason,
    "node-warming",
    `the node is less than ${formatDuration(config.limits.nodeWarmupMs)} old`,
    warmAt,
  );
};

const staleView: Guard = ({ node, reason, now }) =>
  now < node.trustedFrom
    ? wait(reason, "stale-view", "the agent's view of the node may be out of date", node.trustedFrom)
    : undefined;

const failedAttempt: Guard = ({ state, reason, now }) => {
  if (!state.failedAttempt) return undefined;
  const { outcome, at, count } = state.failedAttempt;
  const isRefusal = outcome === "disruption-budget" || outcome === "forbidden";
  const retryAt = at + (isRefusal ? doubling(count, 15 * SECOND, 5 * MINUTE) : doubling(count, SECOND, 30 * SECOND));
  if (now >= retryAt) return undefined;
  if (outcome === "disruption-budget")
    return refuse(reason, outcome, "a disruption budget forbids its eviction", retryAt);
  if (outcome === "forbidden") return refuse(reason, outcome, "the API server does not let the agent end it", retryAt);
  return wait(reason, "retry", "the last attempt to end it did not go through", retryAt);
};

const rateLimit: Guard = ({ state, node, config, reason, now }) => {
  const ends = recentEnds(node.budgets, now);
  const underWay = node.ending.size - Number(node.ending.has(state.pod.uid));
  if (ends.length + underWay < config.limits.endsPerMinute) return undefined;
  const why = `a node ends at most ${plural(config.limits.endsPerMinute, "pod")} a minute`;
  return wait(reason, "rate-limit", why, Math.min(now, ...ends) + MINUTE);
};

const RECENT_MS = 2 * MINUTE;
const INSPECT_AGAIN_MS = 20 * SECOND;

/** Needs a new failure: Events of a recovery can be lost, and the status shows none until an image is pulled. */
const freshFailure: Guard = (c) => {
  const { failedAt, evidence } = c.symptom;
  if (failedAt === undefined || failedAt >= Math.max(endsAt(c), c.now - RECENT_MS)) return undefined;
  const waiting = wait(c.reason, "next-failure", "it may have recovered, so it must be seen to fail once more");
  // With no fact to read, it is the pod's status that will show the next failure.
  if (!evidence) return waiting;
  const inspectAt = (c.state.facts[evidence]?.at ?? -Infinity) + INSPECT_AGAIN_MS;
  return c.now < inspectAt ? { ...waiting, wakeAt: inspectAt } : { ...waiting, needs: [evidence] };
};

/** The guards that say whether this pod may be ended at all. */
export const PROTECTIONS: readonly Guard[] = [kept, paused, mainUnknown, mainSucceeded];

/** The guards that say whether it may be ended now. */
export const DELAYS: readonly Guard[] = [breaker, grace, nodeWarmup, staleView, failedAttempt, rateLimit, freshFailure];
