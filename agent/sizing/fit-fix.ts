import type { SizeToSet } from "../../proto/findings.ts";
import { memoryQuantity } from "../base/units.ts";
import { EPHEMERAL_STORAGE } from "../model/disk.ts";
import { type Bounds, fitPod, type NamespaceBounds, noBounds } from "./admission.ts";

const BOUNDS = "The namespace's LimitRange or quota";

/** The fix to give in place of one that names this size, if the namespace would refuse a pod that has it. */
export function fitFix(size: SizeToSet, namespace: NamespaceBounds): string | undefined {
  const { resource, field, bytes, requestBytes = 0, limitBytes, others, containers } = size;
  const bounds = namespace[resource];
  const present = { request: requestBytes, limit: limitBytes };
  const wanted = field === "request" ? { ...present, request: bytes } : { ...present, limit: bytes };
  const container: Bounds =
    field === "pod-limit"
      ? { ...noBounds().memory.container, max: bounds.container.max * (containers ?? Infinity) || Infinity }
      : bounds.container;
  // A request that equals its limit may only be the default, which follows the limit.
  const equality = field !== "request" && requestBytes === limitBytes ? "required" : "free";
  const room = {
    request: Math.min(bounds.podRequest, bounds.pod.max) - (others?.requestBytes ?? 0),
    limit: Infinity,
    engineLimit: others?.limitBytes ?? 0,
  };
  // Disk is counted in the same units as memory.
  const [fitted = present] = fitPod(
    [{ present, wanted, equality, isInit: false }],
    "memory",
    { ...bounds, container },
    room,
  );
  const allowed = (field === "request" ? fitted.request : fitted.limit) ?? 0;
  const needsRequest = field !== "request" && equality === "free" && fitted.request > requestBytes;
  if (allowed >= bytes && !needsRequest) return undefined;

  const name = resource === "disk" ? EPHEMERAL_STORAGE : resource;
  const setting = `${field === "pod-limit" ? "the pod's" : "its"} ${name} ${field === "request" ? "request" : "limit"}`;
  const request = needsRequest ? `, with a request of at least ${memoryQuantity(fitted.request)}` : "";
  const advice = `Raise ${setting} to ${memoryQuantity(allowed)}${request}.`;
  if (allowed >= bytes) return `${advice} ${BOUNDS} refuses a lower request.`;
  const otherwise = "have the step use less, or ask the namespace's administrator for more.";
  return allowed > ((field === "request" ? requestBytes : limitBytes) ?? 0)
    ? `${advice} ${BOUNDS} refuses ${memoryQuantity(bytes)}, so if that is too little, ${otherwise}`
    : `${BOUNDS} leaves no room to raise ${setting}, so ${otherwise}`;
}
