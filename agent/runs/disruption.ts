import type { CoreV1Event } from "@kubernetes/client-node";
import { MINUTE, SECOND } from "../base/clock.ts";
import { timeOf } from "../base/time.ts";
import { quote } from "../model/causes/cause.ts";
import { deletedMidway, disrupted } from "../model/causes/pod.ts";
import type { Finding } from "../model/finding.ts";
import { kubeletEviction } from "../model/snapshot/kubelet-eviction.ts";
import { toStored } from "../model/symptom.ts";
import { evictionSymptom, podEvicted } from "../rules/pod-evicted.ts";
import type { AssessedStep } from "./assess-step.ts";
import { fromStored } from "./findings.ts";

/** By the reason of an Event on the pod. The kubelet's own `Evicted` is read before these. */
const BY_EVENT: Record<string, string> = {
  Preempted: "the scheduler preempted its pod for one of higher priority",
  Preempting: "the kubelet preempted its pod for a critical one",
  TaintManagerEviction: "its node was lost or tainted, so its pod was deleted",
  ScaleDown: "the autoscaler removed its node",
  Evicted: "its pod was evicted from its node",
  Descheduled: "the descheduler evicted its pod",
  NodeNotReady: "its node stopped answering, and its pod is gone",
};
/** By the pod's last message, which engines pass on. */
const BY_MESSAGE: [RegExp, string][] = [
  [/imminent node shutdown|node is shutting down/, "its node was shut down"],
  [/Preempted in order to admit|preempting to accommodate/, "its pod was preempted"],
  [/Node \S+ which was running pod|node no longer exists|Taint manager: deleting/, "its node was lost"],
  [/Pod was rejected|Pod Node didn't have enough resource/, "its node refused its pod"],
  [/has condition DisruptionTarget|Eviction API: evicting/, "its pod was evicted or preempted"],
];
/** A lost node's pods are deleted after five minutes, and then have their grace period. */
const LONGEST_DISRUPTION_MS = 10 * MINUTE;
const CLOCK_SKEW_MS = 5 * SECOND;

/** What took a failed step's pod away, where the pod itself no longer says. */
export function findDisruption(assessed: AssessedStep, isDeleted: boolean): Finding | undefined {
  const { step, pod, exit, sinceMs = 0 } = assessed;
  const { message = "" } = step;
  const eviction = kubeletEviction(message);
  if (eviction.cause !== "unknown")
    return { ...fromStored(toStored(podEvicted, evictionSymptom(eviction, false))), details: quote(message) };
  const said = BY_MESSAGE.find(([pattern]) => pattern.test(message))?.[1];
  if (said) return { ...disrupted(said), details: quote(message) };
  if (pod && !pod.snapshot.deletion) return undefined;
  const events = assessed.events.filter((event) => {
    const beforeMs = sinceMs - timeOf(event);
    return beforeMs > -CLOCK_SKEW_MS && beforeMs < LONGEST_DISRUPTION_MS;
  });
  // A node can come back, and a step that has an exit code has outlived its node's silence.
  const counts = ({ reason = "", message = "" }: CoreV1Event): boolean =>
    Object.hasOwn(BY_EVENT, reason) && !message.startsWith("Cancelling") && !(exit && reason === "NodeNotReady");
  const isCalledOff = events.some(({ message }) => message?.startsWith("Cancelling deletion"));
  const event = events.find((each) => counts(each) && !(isCalledOff && each.reason === "TaintManagerEviction"));
  if (event) return { ...disrupted(BY_EVENT[event.reason ?? ""] ?? ""), details: quote(event.message) };
  if (!isDeleted || events.some(({ reason }) => reason === "DeadlineExceeded")) return undefined;
  // A drain leaves no Event of its own. The kubelet also stops the sidecars of a step that has failed by itself.
  const isStopped = ({ reason, message = "", involvedObject }: CoreV1Event): boolean =>
    reason === "Killing" &&
    (exit
      ? message === `Stopping container ${exit.container}`
      : message.startsWith("Stopping") && !involvedObject.fieldPath?.startsWith("spec.initContainers"));
  return events.some(isStopped) ? deletedMidway() : undefined;
}
