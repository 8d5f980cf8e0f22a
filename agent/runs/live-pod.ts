import type { CoreV1Event } from "@kubernetes/client-node";
import { MINUTE } from "../base/clock.ts";
import { plural, quoted } from "../base/text.ts";
import { timeOf } from "../base/time.ts";
import { quote } from "../model/causes/cause.ts";
import { crashLoop, type Exit } from "../model/causes/exits.ts";
import { beingDisrupted, nodeNotReady, nodeSilent, pulling, starting, terminating } from "../model/causes/pod.ts";
import type { Finding } from "../model/finding.ts";
import { isEnded, isRunning, withRole } from "../model/pod.ts";
import type { RunPod } from "../model/run.ts";
import { exitCause, type ReadLog } from "./exits.ts";
import { type Surroundings, schedulingCause } from "./scheduling.ts";

/** A kubelet writes a new pod's first status within seconds. */
const SILENT_NODE_MS = 2 * MINUTE;
/** These only repeat that there was a failure, or that time has run out. */
const ECHOES = ["BackOff", "DeadlineExceeded"];

/** Why an unfinished pod in which no rule finds fault is not at work. Returns nothing if it is. */
export function waitOf(pod: RunPod, surroundings: Surroundings, nowMs: number, log?: ReadLog): Finding | undefined {
  const { events } = surroundings;
  const { snapshot, scheduling } = pod;
  if (pod.nodeLostMs)
    return { ...nodeNotReady(pod.node), isStuck: nowMs - pod.nodeLostMs > SILENT_NODE_MS, sinceMs: pod.nodeLostMs };
  if (snapshot.deletion) {
    const { finalizers } = snapshot.deletion;
    const details = finalizers.length > 0 ? [`Its finalizers: ${quoted(finalizers)}`] : [];
    return { ...(snapshot.disruption ? beingDisrupted(snapshot.disruption) : terminating()), details };
  }
  if (scheduling) return schedulingCause(scheduling, { ...surroundings, pod }, nowMs);
  const crash = crashOf(pod);
  if (crash) {
    const repeated = exitCause(crash, pod, log);
    const restarts = `It has been restarted ${plural(pod.containers[crash.container]?.restarts ?? 0, "time")}.`;
    return { ...crashLoop(repeated), details: [restarts, ...(repeated.details ?? [])] };
  }
  if (snapshot.phase !== "Pending" || withRole(snapshot, "init").some(isRunning)) return undefined;
  if (Object.keys(pod.containers).length === 0 && nowMs - pod.changedMs > SILENT_NODE_MS) return nodeSilent(pod.node);
  const pull = events
    .filter(({ reason }) => reason === "Pulling" || reason === "Pulled")
    .sort((a, b) => timeOf(a) - timeOf(b))
    .at(-1);
  return pull?.reason === "Pulling"
    ? {
        ...pulling(),
        details: quote(pull.message),
        sinceMs: timeOf(pull),
      }
    : starting();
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

export function lastWarning(events: CoreV1Event[]): string[] {
  const warning = standingWarning(events);
  return quote(warning && `${warning.reason}: ${warning.message}`);
}

/** The kubelet's or the scheduler's last complaint, unless the pod has got further since. */
export function standingWarning(events: CoreV1Event[]): CoreV1Event | undefined {
  const [warning] = events
    .filter(
      ({ type, reason, message = "" }) =>
        type === "Warning" && !ECHOES.includes(reason ?? "") && !/^Error: \w+$/.test(message),
    )
    .sort((a, b) => timeOf(b) - timeOf(a));
  if (!warning) return undefined;
  // A container that fails to start is pulled again for each try, and so are the others beside it.
  const isOvercome = (event: CoreV1Event): boolean =>
    warning.reason === "Failed"
      ? event.reason === "Pulled" &&
        event.involvedObject.fieldPath === warning.involvedObject.fieldPath &&
        timeOf(event) > timeOf(warning)
      : /^Pull(ing|ed)$/.test(event.reason ?? "") && timeOf(event) >= timeOf(warning);
  return events.some(isOvercome) ? undefined : warning;
}
