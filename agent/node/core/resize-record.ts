import type { Decision } from "../../../proto/decision.ts";
import type { Resize, ResizeRefusal } from "../../../proto/resize.ts";
import type { ContainerSnapshot } from "../../../proto/snapshot.ts";
import { askedMemory } from "../../model/memory.ts";

/** What is remembered of a request to resize a container, before and after its answer. */

export type ResizeDecision = Extract<Decision, { verdict: "resize" }>;

/** `unsure`: the request may or may not have reached the pod. */
export type ResizeAnswer = "taken" | "unsure" | ResizeRefusal;

const KEPT_LIMITS = 8;

export function requested(
  { fromBytes, toBytes, refusal }: ResizeDecision,
  container: ContainerSnapshot,
  earlier: Resize | undefined,
  heldBytes: number | undefined,
): Resize {
  const { askedBytes = [], cuts = 0, failures = 0 } = earlier ?? {};
  const isCut = !!refusal || (earlier?.answer === "refused" && toBytes < earlier.toBytes);
  const hasGained = !refusal && earlier?.answer === "taken" && fromBytes > earlier.fromBytes;
  const inUse = [askedMemory(container).limitBytes, fromBytes];
  const kept = askedBytes.filter((bytes, index) => inUse.includes(bytes) || index >= askedBytes.length - KEPT_LIMITS);
  return {
    ...{ declared: earlier?.declared ?? askedMemory(container), fromBytes, toBytes, refusal },
    heldBytes: heldBytes ?? earlier?.heldBytes ?? 0,
    askedBytes: [...new Set([...kept, toBytes])],
    cuts: isCut ? cuts + 1 : 0,
    failures: hasGained ? 0 : failures + Number(isUnseen(earlier, container)),
  };
}

export function answered(request: Resize, answer: ResizeAnswer, earlier: Resize | undefined): Resize {
  const { fromBytes, toBytes, cuts, refusal, failures } = request;
  if (answer === "taken") return { ...request, answer, failures: failures + Number(toBytes === fromBytes) };
  if (answer === "unsure") return { ...request, answer, refusal: undefined, failures: failures + 1 };
  // The smaller tries that follow a refusal by the API server are part of one attempt.
  const isSmallerTry = cuts > 0 && !refusal;
  const askedBytes = earlier?.askedBytes ?? [];
  return { ...request, answer: "refused", refusal: answer, askedBytes, failures: failures + Number(!isSmallerTry) };
}

/** Whether the pod's limit may be higher by now than its snapshot says, so that this request could lower it. */
export function mayLower(
  { refusal }: ResizeDecision,
  container: ContainerSnapshot,
  earlier: Resize | undefined,
): boolean {
  return !!refusal || earlier?.answer === "unsure" || isUnseen(earlier, container);
}

/** Whether the API server took the request, and the snapshot does not show it. */
function isUnseen(resize: Resize | undefined, container: ContainerSnapshot): boolean {
  return resize?.answer === "taken" && resize.toBytes !== askedMemory(container).limitBytes;
}
