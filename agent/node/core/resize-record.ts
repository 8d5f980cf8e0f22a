import type { Decision } from "../../../proto/decision.ts";
import type { Entry } from "../../../proto/journal.ts";
import type { Loan, NearLimit, Resize, ResizeRefusal } from "../../../proto/resize.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../proto/snapshot.ts";
import { askedMemory } from "../../model/memory.ts";

/** What is remembered of a request to resize a container, before and after its answer. */

export type ResizeDecision = Extract<Decision, { verdict: "resize" }>;

/** `unsure`: the request may or may not have reached the pod. */
export type ResizeAnswer = "taken" | "unsure" | ResizeRefusal;

const KEPT_LIMITS = 8;

export function requested(
  { fromBytes, toBytes, refusal, requestBytes }: ResizeDecision,
  container: ContainerSnapshot,
  earlier: Resize | undefined,
  { near, loan }: { near?: NearLimit; loan?: Loan },
): Resize {
  const { askedBytes = [], cuts = 0, failures = 0, returned } = earlier ?? {};
  const wasRefused = earlier?.answer === "refused" && !earlier.isUnsent && !earlier.isReturn;
  const isCut = !!refusal || (wasRefused && toBytes < earlier.toBytes);
  const hasGained = !refusal && earlier?.answer === "taken" && fromBytes > earlier.fromBytes;
  const inUse = [askedMemory(container).limitBytes, fromBytes];
  const kept = askedBytes.filter((bytes, index) => inUse.includes(bytes) || index >= askedBytes.length - KEPT_LIMITS);
  const request = {
    ...{ declared: earlier?.declared ?? askedMemory(container), fromBytes, toBytes, refusal, returned },
    heldBytes: near?.heldBytes ?? earlier?.heldBytes ?? 0,
    settlesInMs: near?.settlesInMs ?? earlier?.settlesInMs,
    previousId: container.previous?.id,
    askedBytes: [...new Set([...kept, toBytes])],
    cuts: isCut ? cuts + 1 : 0,
    failures: hasGained || earlier?.isReturn ? 0 : failures + Number(isUnseen(earlier, container)),
  };
  if (requestBytes === undefined) return request;
  return {
    ...request,
    isReturn: true,
    failures: earlier?.isReturn ? failures + 1 : 0,
    returned: {
      ...returned,
      count: (returned?.count ?? 0) + Number(!earlier?.isReturn),
      limitBytes: Math.max(returned?.limitBytes ?? 0, fromBytes),
      peakBytes: Math.max(returned?.peakBytes ?? 0, loan?.peakBytes ?? 0),
    },
  };
}

export function answered(request: Resize, answer: ResizeAnswer, earlier: Resize | undefined): Resize {
  const { fromBytes, toBytes, cuts, refusal, failures, returned } = request;
  if (request.isReturn && returned) {
    if (answer === "taken" || answer === "unsure") return { ...request, answer };
    const keepsLimit = answer === "cannot-resize" || answer === "init-container" || returned.keepsLimit;
    return { ...request, answer: "refused", refusal: answer, returned: { ...returned, keepsLimit } };
  }
  if (answer === "taken") return { ...request, answer, failures: failures + Number(toBytes === fromBytes) };
  if (answer === "unsure") return { ...request, answer, refusal: undefined, failures: failures + 1 };
  // The smaller tries that follow a refusal by the API server are part of one attempt.
  const isSmallerTry = cuts > 0 && !refusal;
  const askedBytes = earlier?.askedBytes ?? [];
  return { ...request, answer: "refused", refusal: answer, askedBytes, failures: failures + Number(!isSmallerTry) };
}

/** Whether the pod's limit may be higher by now than its snapshot says, so that this request could lower it. */
export function mayLower(
  { refusal, requestBytes }: ResizeDecision,
  container: ContainerSnapshot,
  earlier: Resize | undefined,
): boolean {
  return !!refusal || requestBytes !== undefined || earlier?.answer === "unsure" || isUnseen(earlier, container);
}

/** The records of the raises that a pod itself shows, for when the journal has lost them. */
export function adoptedRaises({ containers }: PodSnapshot): Record<string, Resize> | undefined {
  const entries = containers.flatMap((container): [string, Resize][] => {
    const { name, declaredMemory: declared } = container;
    const toBytes = askedMemory(container).limitBytes;
    if (!declared) return [];
    const sizes = { declared, fromBytes: declared.limitBytes, toBytes, heldBytes: 0, askedBytes: [toBytes] };
    return [[name, { ...sizes, answer: "taken", cuts: 0, failures: 0 }]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

/** By container, why its latest call for a raise went unmet, once this has been decided or observed. */
export function withheldAfter(entry: Entry, before: Record<string, string> | undefined): typeof before {
  if (entry.kind === "decided") {
    const { decision } = entry;
    const isWithheld = decision.verdict !== "resize" || (!!decision.refusal && decision.toBytes === decision.fromBytes);
    return decision.container && isWithheld ? { ...before, [decision.container]: decision.why } : before;
  }
  if (!before || entry.kind !== "fact" || entry.name !== "resizes") return before;
  const isRaised = (resize: Resize | undefined): boolean =>
    resize?.answer === "taken" && resize.toBytes > resize.fromBytes;
  return Object.fromEntries(Object.entries(before).filter(([name]) => !isRaised(entry.value[name])));
}

/** Whether the API server took the request, and the snapshot does not show it. */
function isUnseen(resize: Resize | undefined, container: ContainerSnapshot): boolean {
  return resize?.answer === "taken" && resize.toBytes !== askedMemory(container).limitBytes;
}
