import type { CoreV1Event } from "@kubernetes/client-node";
import { MINUTE } from "../base/clock.ts";
import { msOf, timeOf } from "../base/time.ts";
import { quote } from "../model/causes/cause.ts";
import {
  containerNotCreated,
  keptCrashing,
  noSandbox,
  readPullFailure,
  volumeNotMounted,
} from "../model/causes/pod.ts";
import type { Finding } from "../model/finding.ts";
import { containerIn } from "../model/snapshot/events-fact.ts";
import { containerObstacle, volumeObstacle } from "../model/snapshot/obstacles.ts";
import { isMissingObject } from "../rules/shared/replaceable.ts";
import type { AssessedStep } from "./assess-step.ts";
import { isBlocking } from "./findings.ts";
import { standingWarning } from "./live-pod.ts";
import { schedulingCause } from "./scheduling.ts";

/** The kubelet also complains of a running pod's volumes, long after the Events of its start have expired. */
const START_MS = 30 * MINUTE;
/** The kubelet's longest pause between two starts of a container is five minutes. */
const CRASH_LOOP_MS = 6 * MINUTE;

/** What kept a step from its work until its time ran out. Its pod is often gone, and only Events are left. */
export function findHoldUp(assessed: AssessedStep, nowMs: number): Finding | undefined {
  const { step, pod, events, findings, obstacle, sinceMs = nowMs } = assessed;
  const blocker = findings.find(isBlocking);
  if (blocker) return { ...blocker, details: obstacle?.details };
  const warning = standingWarning(events);
  const refusal =
    pod?.scheduling?.refusal ?? (warning?.reason === "FailedScheduling" ? warning.message : undefined) ?? step.unplaced;
  if (refusal) {
    const scheduling = { gates: [], isNominated: false, demands: "", claims: [], ...pod?.scheduling, refusal };
    return schedulingCause(scheduling, assessed, sinceMs);
  }
  const firstMs = msOf(warning?.firstTimestamp) ?? timeOf(warning);
  const known = warning && firstMs < (step.startedMs ?? firstMs) + START_MS ? readWarning(warning, events) : undefined;
  if (known) return { ...known, isStuck: known.class === "definition", details: quote(warning?.message) };
  return step.heldBy ?? readCrashLoop(events, sinceMs);
}

function readWarning(
  { reason = "", message = "", involvedObject }: CoreV1Event,
  events: CoreV1Event[],
): Finding | undefined {
  const container = containerIn(involvedObject.fieldPath);
  const user = container && `container "${container}"`;
  if (/^Failed to (pull|apply default) image|is not present with pull policy/.test(message))
    return readPullFailure(message, user);
  if (reason === "Failed") {
    const obstacle = containerObstacle(message)?.obstacle;
    return obstacle ? containerNotCreated(user ?? "a container", obstacle, obstacle) : undefined;
  }
  if (events.some((event) => event.reason === "Started")) return undefined;
  if (reason === "FailedCreatePodSandBox") return noSandbox();
  if (!/^Failed(Mount|AttachVolume|MapVolume)$/.test(reason)) return undefined;
  // The kubelet's last word on a volume may be only that it has waited for it.
  const mounts = events.filter((event) => event.reason === reason).map((event) => volumeObstacle(event.message ?? ""));
  const missing = mounts.find(({ obstacleCode }) => isMissingObject(obstacleCode));
  return volumeNotMounted((missing ?? volumeObstacle(message)).obstacle, !!missing);
}

function readCrashLoop(events: CoreV1Event[], endedMs: number): Finding | undefined {
  const backOff = events.find(
    (event) => event.message?.startsWith("Back-off restarting failed") && endedMs - timeOf(event) < CRASH_LOOP_MS,
  );
  return backOff && keptCrashing(containerIn(backOff.involvedObject.fieldPath));
}
