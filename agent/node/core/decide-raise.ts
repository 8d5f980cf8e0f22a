import type { Reason } from "../../../proto/findings.ts";
import { CEILING_ANNOTATION } from "../../../proto/names.ts";
import type { NearLimit, Resize, ResizeRefusal } from "../../../proto/resize.ts";
import { doubling } from "../../base/backoff.ts";
import { MINUTE, SECOND } from "../../base/clock.ts";
import { formatSize } from "../../base/units.ts";
import { askedMemory, grantedLimit, isWorthwhile, limitWithin, raisedLimit, wholeMi } from "../../model/memory.ts";
import { isEnded } from "../../model/pod.ts";
import { type DecisionContext, type DecisionResult, refuse, wait } from "./candidate.ts";
import { decideToReturn } from "./decide-return.ts";
import type { PodState } from "./pod-state.ts";
import { currentGrowth, type RaiseCandidate, SETTLE_MS } from "./raise-candidate.ts";
import type { ResizeDecision } from "./resize-record.ts";

/** A resize that follows another takes up to 2 s, so a raise must last longer than that. */
const LASTS_SECONDS = 2.5;
/** No limit is raised beyond this many times what the container has held, or its declared limit if that is more. */
const MOST_OVERSHOOT = 2.4;
/** A container must have grown by this much since its last raise to earn another. */
const LEAST_GROWTH = 1.1;
/** After a refusal, this many smaller raises are tried at once. */
const SMALLER_TRIES = 2;
/** After this many raises that it did not need, a container must pass its earlier peak to earn another. */
const FALSE_ALARMS = 2;

const REFUSALS: Record<ResizeRefusal, string> = {
  deferred: "the node has no room for more memory now",
  infeasible: "the node can never hold the pod with more memory",
  quota: "the namespace's quota has no room for more memory",
  "limit-range": "the namespace's LimitRange allows no more memory",
  "init-container": "this cluster cannot resize an init container",
  "cannot-resize": "this cluster cannot resize the pod in place",
  unsupported: "its node resizes no such pod, as with swap or the static memory manager",
  forbidden: "the API server does not let the agent resize it",
  kueue: "Kueue manages it, and a raise would get it deleted or escape its queue's quota",
};
const HAZARDS = {
  kueue: REFUSALS.kueue,
  autoscaled: "a VerticalPodAutoscaler manages it, and could evict it for a raised request",
  critical: "it has a critical priority, so the kubelet would evict other pods to make room for it",
};
const TOO_LARGE: readonly (ResizeRefusal | undefined)[] = ["quota", "limit-range", "infeasible"];
const FINAL: readonly (ResizeRefusal | undefined)[] = ["init-container", "cannot-resize", "unsupported", "kueue"];

/** Decides whether to raise one container's memory, or to give a raise back. Returns nothing while neither is called for. */
export function decideToRaise(
  state: Readonly<PodState>,
  reason: Reason,
  name: string | undefined,
  context: DecisionContext,
): DecisionResult | undefined {
  const { resizes } = state.facts;
  const container = state.pod.containers.find((each) => each.name === name);
  if (!container || state.pod.deletion) return undefined;
  const resize = resizes?.value[container.name];
  if (resize && !resize.answer) return undefined;
  const c: RaiseCandidate = { ...context, state, reason, container, resize, resizedAt: resizes?.at ?? -Infinity };
  const { limitBytes } = askedMemory(container);
  const isOurs = !!resize?.askedBytes.includes(limitBytes);
  if (resize?.answer === "taken" && resize.toBytes !== limitBytes) {
    // A webhook or a controller may undo every request, so each that leaves no trace is awaited for longer.
    const settleMs = doubling(resize.failures + 1, SETTLE_MS, 10 * MINUTE);
    if (c.now < c.resizedAt + settleMs) return awaitKubelet(c, settleMs);
  }
  if (limitBytes > grantedLimit(container)) return resize && isOurs ? answerKubelet(c, resize) : undefined;

  const near = isEnded(container) ? undefined : currentGrowth(c);
  if (!near || isFalseAlarm(resize, near)) return resize && decideToReturn(c, resize);
  const result = obstacle(c) ?? raiseFor(c, near);
  return result && { ...result, decision: { ...result.decision, container: container.name } };
}

/** A garbage collector's waves each look like a climb. */
function isFalseAlarm(resize: Resize | undefined, { heldBytes }: NearLimit): boolean {
  if (!resize?.returned || resize.returned.count < FALSE_ALARMS) return false;
  const { peakBytes } = resize.returned;
  return heldBytes <= peakBytes && peakBytes <= resize.declared.limitBytes;
}

function obstacle({
  state: { pod, facts },
  container,
  resize,
  reason,
  node,
}: RaiseCandidate): DecisionResult | undefined {
  if (pod.raiseHazard) return refuse(reason, pod.raiseHazard, HAZARDS[pod.raiseHazard]);
  if (container.restartsOnResize) return refuse(reason, "would-restart", "its resizePolicy would restart it");
  if (pod.memoryLimit) return refuse(reason, "cannot-resize", "the pod has a memory limit of its own");
  if (pod.memoryCeiling === "invalid")
    return refuse(reason, "ceiling", `its annotation ${CEILING_ANNOTATION} is not a size, such as 8Gi`);
  const known = resize && [resize.declared.limitBytes, ...resize.askedBytes];
  if (known ? !known.includes(askedMemory(container).limitBytes) : pod.wasResized && !facts.resizes)
    return refuse(reason, "already-resized", "it has been resized before, and the agent has no record of that");
  // Unlike the ending of a pod, a raise rests on no status that the kubelet must first bring up to date.
  if (node.trustedFrom === Infinity) return wait(reason, "stale-view", "the agent's watch on the API server was down");
  return undefined;
}

function raiseFor(c: RaiseCandidate, { heldBytes, bytesPerSecond }: NearLimit): DecisionResult | undefined {
  const { state, container, resize, reason, config } = c;
  const { limitBytes } = askedMemory(container);
  const declaredBytes = resize?.declared.limitBytes ?? limitBytes;
  const byFactor = Math.floor(declaredBytes * config.limits.memoryFactor);
  const ceiling = Math.min(byFactor, Number(state.pod.memoryCeiling ?? Infinity));
  if (limitBytes >= ceiling) {
    const source = ceiling < byFactor ? CEILING_ANNOTATION : "limits.memoryFactor";
    return refuse(reason, "ceiling", `its limit of ${formatSize(limitBytes)} is the most that ${source} allows`);
  }
  const wanted = Math.max(2 * limitBytes, heldBytes + bytesPerSecond * LASTS_SECONDS);
  let toBytes = Math.min(ceiling, wholeMi(Math.min(wanted, MOST_OVERSHOOT * Math.max(declaredBytes, heldBytes))));

  if (resize && !resize.isReturn && (resize.answer !== "taken" || resize.toBytes === resize.fromBytes)) {
    const { refusal, cuts, answer } = resize;
    const half = wholeMi((limitBytes + resize.toBytes) / 2);
    const mayFit = TOO_LARGE.includes(refusal) && answer === "refused" && !resize.isUnsent;
    if (mayFit && cuts < SMALLER_TRIES && isWorthwhile(limitBytes, half)) toBytes = Math.min(toBytes, half);
    else {
      const backoff = backOff(c, resize);
      if (backoff) return backoff;
    }
  }
  const hasStayedFlat =
    resize?.answer === "taken" && resize.toBytes > resize.fromBytes && heldBytes < resize.heldBytes * LEAST_GROWTH;
  if (hasStayedFlat && raisedLimit(container, resize)) return undefined;
  if (toBytes < ceiling && !isWorthwhile(limitBytes, toBytes)) return undefined;
  return resizeTo(c, {
    fromBytes: limitBytes,
    toBytes,
    why: `it is growing towards its limit of ${formatSize(limitBytes)}`,
  });
}

function backOff(
  { reason, resizedAt, now }: RaiseCandidate,
  { refusal, failures, answer, isUnsent }: Resize,
): DecisionResult | undefined {
  if (answer === "unsure" || !refusal) {
    const retryAt = resizedAt + doubling(failures, SECOND / 5, 30 * SECOND);
    return now < retryAt ? wait(reason, "retry", "the last attempt to resize it got no answer", retryAt) : undefined;
  }
  // Looking for room again writes nothing, and a neighbour may free some at any moment.
  const pauseMs = isUnsent ? doubling(failures, SECOND / 4, 5 * SECOND) : doubling(failures, 15 * SECOND, 10 * MINUTE);
  const retryAt = FINAL.includes(refusal) ? Infinity : resizedAt + pauseMs;
  return now < retryAt ? refuse(reason, refusal, REFUSALS[refusal], retryAt) : undefined;
}

/**
 * A request that the kubelet cannot grant would hold quota and keep other pods off the node. It is cut to its share of
 * the node's room, or else taken back. Neither goes below what the container has.
 */
function answerKubelet(c: RaiseCandidate, resize: Resize): DecisionResult | undefined {
  const pending = c.state.pod.resizePending;
  // The condition is the whole pod's, and may be about another container.
  if (!pending || c.container.isResizeAllocated) return undefined;
  // A status can go back to an earlier limit for a moment.
  const fromBytes = Math.max(grantedLimit(c.container), resize.fromBytes);
  const { limitBytes } = askedMemory(c.container);
  if (limitBytes <= fromBytes) return undefined;
  const resizes = Object.values(c.state.facts.resizes?.value ?? {});
  // The kubelet answers for the whole pod, so each cut awaits its answer to the one before.
  if (resizes.some(({ answer }) => !answer)) return undefined;
  if (resizes.some(({ cuts }) => cuts > 0) && c.now < c.resizedAt + SETTLE_MS) return awaitKubelet(c);
  const backoff = resize.answer === "taken" ? undefined : backOff(c, resize);
  if (backoff) return backoff;
  const fitting = limitWithin(limitBytes - fromBytes - (pending.shortBytes ?? Infinity), fromBytes, limitBytes);
  const mayFit = resize.cuts < SMALLER_TRIES && fitting !== undefined && fitting < limitBytes;
  const why = mayFit ? `the node has no room for ${formatSize(limitBytes)}` : REFUSALS[pending.reason];
  return resizeTo(c, { fromBytes, toBytes: mayFit ? fitting : fromBytes, why, refusal: pending.reason });
}

function awaitKubelet({ reason, resizedAt }: RaiseCandidate, settleMs: number = SETTLE_MS): DecisionResult {
  return wait(reason, "evidence", "the kubelet has yet to answer the resize", resizedAt + settleMs);
}

function resizeTo(
  { state, container, reason, dryRun }: RaiseCandidate,
  change: Pick<ResizeDecision, "fromBytes" | "toBytes" | "why" | "refusal">,
): DecisionResult {
  if (!dryRun) return { decision: { verdict: "resize", reason, container: container.name, ...change } };
  // Only the first is told: the limit stays, so every later reading would ask for another size.
  const { decision } = state;
  if (decision?.verdict === "refuse" && decision.reason === reason && decision.code === "dry-run") return { decision };
  return refuse(
    reason,
    "dry-run",
    `this is a dry run; it would raise the memory of "${container.name}" to ${formatSize(change.toBytes)}, since ${change.why}`,
  );
}
