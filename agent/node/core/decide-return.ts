import { deepEquals } from "bun";
import type { Loan, MemorySizes, Resize } from "../../../proto/resize.ts";
import { doubling } from "../../base/backoff.ts";
import { MINUTE } from "../../base/clock.ts";
import { askedMemory, grantedLimit } from "../../model/memory.ts";
import { hasSucceeded, isEnded, withRole } from "../../model/pod.ts";
import { type DecisionResult, wait } from "./candidate.ts";
import { type RaiseCandidate, SETTLE_MS } from "./raise-candidate.ts";

/** A raise is a loan. Decides whether to give one container's back, and returns nothing while it is needed. */
export function decideToReturn(c: RaiseCandidate, resize: Resize): DecisionResult | undefined {
  const { container, state } = c;
  const { declared } = resize;
  const asked = askedMemory(container);
  if (c.dryRun || c.node.trustedFrom === Infinity) return undefined;
  if (isStuck(c, resize)) {
    // The kubelet would go on trying, lower the limit at a moment of its own, and meanwhile apply no other resize.
    const why = "the kubelet could not lower its limit";
    return (resize.answer === "taken" ? undefined : pause(c, resize)) ?? returnTo(c, resize, resize.fromBytes, why);
  }
  const isLent = asked.limitBytes > declared.limitBytes && resize.askedBytes.includes(asked.limitBytes);
  if (!isLent || asked.limitBytes > grantedLimit(container)) return undefined;
  const loan = isEnded(container) ? loanOfEnded(c) : state.facts.loans?.value[container.name];
  if (!loan || loan.state === "filled" || willBeNeeded(c, resize, loan)) return undefined;

  // The kubelet lowers no limit below a container's page cache, and Kubernetes 1.33 lowers none at all.
  const mayLower = loan.state === "unused" && resize.returned?.keepsLimit === undefined;
  const limitBytes = mayLower ? declared.limitBytes : asked.limitBytes;
  if (deepEquals(sizesAt(c, resize, limitBytes), asked)) return undefined;
  const why = isEnded(container) ? "it has ended" : "it has settled below its own limit";
  return pause(c, resize) ?? returnTo(c, resize, limitBytes, why);
}

function isStuck({ state, container }: RaiseCandidate, { isReturn, fromBytes, declared }: Resize): boolean {
  const { limitBytes } = askedMemory(container);
  return !!isReturn && !!state.pod.resizeFailed && limitBytes === declared.limitBytes && limitBytes < fromBytes;
}

/** Steps that share a pod end one by one, and it keeps the request of each until the last has ended. */
function loanOfEnded({ state: { pod, facts }, container }: RaiseCandidate): Loan | undefined {
  const isDone = container.role === "main" && hasSucceeded(container) && pod.restartPolicy !== "Always";
  // The finding of an OOM kill names the limit that was in force.
  const wasKilled = container.reason === "OOMKilled" || !!facts.oomKills?.value[container.id ?? ""];
  return isDone && !wasKilled && !withRole(pod, "main").every(isEnded) ? { state: "unused", peakBytes: 0 } : undefined;
}

/**
 * A container that has been killed for its memory, or has passed its declared limit on two loans, will do so again. One
 * that has restarted under the raised limit may have sized its heap from that.
 */
function willBeNeeded(
  { container }: RaiseCandidate,
  { declared, returned, isReturn, previousId }: Resize,
  loan: Loan,
): boolean {
  if (isEnded(container)) return false;
  const passedTwice = !isReturn && Math.min(loan.peakBytes, returned?.peakBytes ?? 0) > declared.limitBytes;
  return passedTwice || container.previous?.reason === "OOMKilled" || container.previous?.id !== previousId;
}

function pause({ reason, resizedAt, now }: RaiseCandidate, { isReturn, failures }: Resize): DecisionResult | undefined {
  const retryAt = resizedAt + doubling(failures + 1, SETTLE_MS / 2, 10 * MINUTE);
  if (!isReturn || now >= retryAt) return undefined;
  return wait(reason, "evidence", "the last attempt to give back its raise has yet to take effect", retryAt);
}

/** The request goes back even where the limit cannot, unless that would change the pod's QoS class. */
function sizesAt({ state }: RaiseCandidate, { declared }: Resize, limitBytes: number): MemorySizes {
  return { limitBytes, requestBytes: state.pod.isGuaranteed ? limitBytes : declared.requestBytes };
}

function returnTo(c: RaiseCandidate, resize: Resize, toBytes: number, why: string): DecisionResult {
  const { reason, container } = c;
  const fromBytes = Math.max(toBytes, askedMemory(container).limitBytes);
  const { requestBytes } = sizesAt(c, resize, toBytes);
  return { decision: { verdict: "resize", reason, container: container.name, fromBytes, toBytes, requestBytes, why } };
}
