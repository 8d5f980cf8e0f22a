import type { CoreV1Event } from "@kubernetes/client-node";
import { MINUTE } from "../base/clock.ts";
import { plural, quoted } from "../base/text.ts";
import { timeOf } from "../base/time.ts";
import { quote } from "../engines/causes.ts";
import { isEnded, isRunning, withRole } from "../model/pod.ts";
import type { Cause, RunPod } from "../model/run.ts";
import { type Exit, exitCause } from "./exits.ts";
import { schedulingCause } from "./scheduling.ts";

/** A kubelet writes a new pod's first status within seconds. */
const SILENT_NODE_MS = 2 * MINUTE;

/** Why an unfinished pod in which no rule finds fault is not at work. Returns nothing if it is. */
export function waitOf(pod: RunPod, events: CoreV1Event[], nowMs: number): Cause | undefined {
  const { snapshot, scheduling } = pod;
  if (pod.nodeLostMs) {
    return {
      reason: "NodeNotReady",
      summary: `node "${pod.node}" is not ready, so nothing shows whether its pod still works.`,
      fix: "Check the node. The step may still be running there, so do not force its pod's deletion until the node is known to be down.",
      isStuck: nowMs - pod.nodeLostMs > SILENT_NODE_MS,
      sinceMs: pod.nodeLostMs,
    };
  }
  if (snapshot.deletion) {
    const { finalizers } = snapshot.deletion;
    const details = finalizers.length > 0 ? [`Its finalizers: ${quoted(finalizers)}`] : [];
    return { reason: "Terminating", summary: "its pod is being deleted.", details };
  }
  if (scheduling) return schedulingCause(scheduling, events);
  const crash = crashOf(pod);
  if (crash) {
    const { summary, fix } = exitCause(crash, pod);
    const details = [`It has been restarted ${plural(pod.containers[crash.container]?.restarts ?? 0, "time")}.`];
    return { reason: "CrashLoop", summary: `the kubelet keeps restarting it: ${summary}`, details, fix, isStuck: true };
  }
  if (snapshot.phase !== "Pending" || withRole(snapshot, "init").some(isRunning)) return undefined;
  if (Object.keys(pod.containers).length === 0 && nowMs - pod.changedMs > SILENT_NODE_MS) {
    const fix = "Check that the node exists and is Ready.";
    return { reason: "NodeSilent", summary: `node "${pod.node}" has not taken up its pod.`, fix, isStuck: true };
  }
  const pull = events
    .filter(({ reason }) => reason === "Pulling" || reason === "Pulled")
    .sort((a, b) => timeOf(a) - timeOf(b))
    .at(-1);
  return pull?.reason === "Pulling"
    ? {
        reason: "PullingImage",
        summary: "its node is pulling an image.",
        details: quote(pull.message),
        sinceMs: timeOf(pull),
      }
    : { reason: "Starting", summary: "its node is starting the pod." };
}

/** The last exit of a container that the kubelet keeps restarting. */
export function crashOf({ snapshot }: RunPod): Exit | undefined {
  for (const container of snapshot.containers) {
    const { name, previous, reason, exitCode } = container;
    // A sidecar's restarts hold the step up only while the step waits for it to start.
    const isAside =
      container.role === "sidecar" || (container.role === "native-sidecar" && snapshot.phase !== "Pending");
    if (!previous || isAside) continue;
    if (reason === "CrashLoopBackOff") return { container: name, code: previous.exitCode, reason: previous.reason };
    if (isEnded(container) && exitCode) return { container: name, code: exitCode, reason };
  }
  return undefined;
}

/** The kubelet's or the scheduler's last complaint, unless the pod has got further since. */
export function lastWarning(events: CoreV1Event[]): string[] {
  const [warning] = events
    // Those of a back-off only repeat that there was a failure.
    .filter(
      ({ type, reason, message = "" }) => type === "Warning" && reason !== "BackOff" && !/^Error: \w+$/.test(message),
    )
    .sort((a, b) => timeOf(b) - timeOf(a));
  if (!warning) return [];
  // A container that fails to start is pulled again for each try, and so are the others beside it.
  const isOvercome = (event: CoreV1Event): boolean =>
    warning.reason === "Failed"
      ? event.reason === "Pulled" &&
        event.involvedObject.fieldPath === warning.involvedObject.fieldPath &&
        timeOf(event) > timeOf(warning)
      : /^Pull(ing|ed)$/.test(event.reason ?? "") && timeOf(event) >= timeOf(warning);
  return events.some(isOvercome) ? [] : quote(`${warning.reason}: ${warning.message}`);
}
