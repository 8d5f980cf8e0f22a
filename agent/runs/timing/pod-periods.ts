import type { CoreV1Event } from "@kubernetes/client-node";
import type { ContainerSnapshot } from "../../../proto/snapshot.ts";
import { cleanImage } from "../../base/text.ts";
import { msOf, timeOf } from "../../base/time.ts";
import { parseDuration } from "../../base/units.ts";
import { engineOf } from "../../engines/catalog.ts";
import { type Period, period, SLACK_MS } from "../../model/course.ts";
import type { Phase } from "../../model/phase.ts";
import { isEnded } from "../../model/pod.ts";
import type { RunPod } from "../../model/run.ts";

/**
 * What a pod's status and Events show of its time. `PodReadyToStartContainers` is of no use: most kubelets set it only
 * after the first pull, and all set it anew when the pod ends. The first Event about an image marks the sandbox's end.
 */

type Container = ContainerSnapshot & Partial<Pick<RunPod["containers"][string], "startedMs" | "endedMs" | "ranBefore">>;

const SANDBOX_EVENTS = /^(Failed(Mount|AttachVolume|MapVolume|CreatePod\w+)|NetworkNotReady|SuccessfulAttachVolume)$/;

/** `endMs` is when its step ended, or now. With `hasWork`, its engine has said when the work ran. */
export function listPodPeriods(pod: RunPod, events: CoreV1Event[], endMs: number, hasWork: boolean): Period[] {
  const containers = pod.snapshot.containers.map((each): Container => {
    const { startedMs, endedMs, ranBefore } = pod.containers[each.name] ?? {};
    return { ...each, startedMs, endedMs, ranBefore };
  });
  const scheduledMs = pod.node ? (pod.scheduledMs ?? pod.createdMs) : Infinity;
  const gates = pod.scheduling?.gates.join(", ");
  const isOver = containers.every(({ endedMs }) => endedMs);
  return [
    gates
      ? period("queue", pod.createdMs, undefined, `gate ${gates}`)
      : period("scheduling", pod.createdMs, scheduledMs, findShortage(events)),
    ...containers.flatMap((each) => (each.role === "init" ? listRuns(pod, each, "init", each.name) : [])),
    ...listWork(pod, containers, hasWork),
    ...listSetup(containers, events, scheduledMs, endMs),
    ...listUpload(containers),
    period("unknown", pod.createdMs, isOver ? Math.max(...containers.map(({ endedMs = 0 }) => endedMs)) : undefined),
  ];
}

/** What Events still show of a pod that is gone. */
export function listEventPeriods(events: CoreV1Event[]): Period[] {
  const byContainer = Map.groupBy(events, ({ involvedObject }) => involvedObject.fieldPath);
  const isUnplaced = events.length > 0 && events.every(({ reason }) => reason === "FailedScheduling");
  const refusals = events.filter(({ reason = "" }) => SANDBOX_EVENTS.test(reason));
  // Only a container's Events name a field, and there are none before it has a sandbox.
  const hadNoSandbox = refusals.length > 0 && events.every(({ involvedObject }) => !involvedObject.fieldPath);
  return [
    ...(hadNoSandbox ? [period("sandbox", Math.min(...refusals.map(firstTime)), undefined)] : []),
    ...[...byContainer.values()].flatMap((own) => {
      const pull = findPull(own);
      // A pull with no end either failed, or has lost its Event.
      return pull && (pull.toMs < Infinity || !own.some(({ reason }) => reason === "Started")) ? pull : [];
    }),
    ...(isUnplaced ? [period("scheduling", Math.min(...events.map(firstTime)), undefined, findShortage(events))] : []),
  ];
}

function listWork(pod: RunPod, containers: Container[], hasWork: boolean): Period[] {
  const mains = containers.filter(({ role }) => role === "main");
  const { runsContainersInTurn, withholdsStart } = engineOf(pod.snapshot);
  if (!runsContainersInTurn) return mains.flatMap((main) => listRuns(pod, main, "work"));
  // Each waits inside until the engine has seen them all run, and the sidecars ready.
  const all = containers.filter(({ role }) => role !== "init");
  if (all.some(({ startedMs }) => !startedMs)) return [];
  const startedMs = Math.max(...all.map(({ startedMs = 0 }) => startedMs));
  const endedMs = Math.max(...mains.map(({ endedMs = Infinity }) => endedMs));
  const isAtWork = !hasWork && !withholdsStart?.(pod.snapshot);
  return [
    ...(isAtWork ? [period("work", Math.max(startedMs, pod.readyMs ?? 0), endedMs)] : []),
    all.length > mains.length
      ? period("startup", startedMs, endedMs, "sidecars")
      : period("controller", startedMs, endedMs),
  ];
}

/** The status has a container's last two runs. */
function listRuns({ snapshot }: RunPod, container: Container, phase: Phase, detail?: string): Period[] {
  const { startedMs, endedMs, ranBefore, exitCode } = container;
  const isDue = endedMs && exitCode && snapshot.restartPolicy !== "Never" && snapshot.phase !== "Failed";
  return [
    ...(startedMs && (endedMs || !isEnded(container)) ? [period(phase, startedMs, endedMs, detail)] : []),
    ...(ranBefore ? [period(phase, ...ranBefore, detail), period("backoff", ranBefore[1], startedMs)] : []),
    ...(isDue ? [period("backoff", endedMs, undefined)] : []),
  ];
}

/** The kubelet takes the containers one by one, so the time before each is its pull and its start. */
function listSetup(containers: Container[], events: CoreV1Event[], scheduledMs: number, endMs: number): Period[] {
  const byContainer = Map.groupBy(events, ({ involvedObject }) => /\{(.*)\}/.exec(involvedObject.fieldPath ?? "")?.[1]);
  const periods: Period[] = [];
  let fromMs = scheduledMs;
  for (const [index, container] of containers.entries()) {
    const { name, role, image, startedMs, endedMs, ranBefore, restarts = 0 } = container;
    const own = byContainer.get(name) ?? [];
    const before = index === 0 ? "sandbox" : "startup";
    const pull = findPull(own);
    const isFirstRunKnown = restarts <= (ranBefore && startedMs ? 1 : 0);
    const toMs = isFirstRunKnown ? (ranBefore?.[0] ?? startedMs ?? endMs) : Math.min(pull?.toMs ?? fromMs, endMs);
    if (pull) {
      periods.push({ ...pull, toMs: Math.min(pull.toMs, toMs) }, period(before, fromMs, Math.min(pull.fromMs, toMs)));
      periods.push(period("startup", pull.toMs, toMs));
    } else if (image) periods.push(period("pull", fromMs, toMs, image));
    else {
      const isHeld = index === 0 && !startedMs && events.some(({ reason = "" }) => SANDBOX_EVENTS.test(reason));
      if (isHeld || toMs - fromMs <= SLACK_MS) periods.push(period(before, fromMs, toMs));
    }
    const nextMs = role === "init" ? endedMs : (ranBefore?.[0] ?? startedMs);
    if (!nextMs) break;
    fromMs = nextMs;
  }
  return periods;
}

/** From one container's Events. It has no length where the node had the image, and no end while the pull goes on. */
function findPull(events: CoreV1Event[]): Period | undefined {
  const [pulling, pulled] = ["Pulling", "Pulled"].map(
    (wanted) =>
      events
        // The kubelet folds many Events of one reason into one, whose times are no one container's.
        .filter(({ reason, message = "" }) => reason === wanted && !message.startsWith("(combined"))
        .sort((a, b) => firstTime(a) - firstTime(b))[0],
  );
  const message = (pulled ?? pulling)?.message;
  if (message === undefined) return undefined;
  const toMs = pulled ? firstTime(pulled) : Infinity;
  const took = /\((\S+) including waiting/.exec(message)?.[1] ?? /" in ([\d.hms]+?)\.?( |$)/.exec(message)?.[1];
  const fromMs = pulling ? firstTime(pulling) : toMs - (parseDuration(took ?? "") ?? 0);
  return period("pull", Math.min(fromMs, toMs), toMs, cleanImage(/"(.*?)"/.exec(message)?.[1] ?? ""));
}

function listUpload(containers: Container[]): Period[] {
  const mains = containers.filter(({ role }) => role === "main");
  const fromMs = Math.max(...mains.map(({ endedMs = Infinity }) => endedMs));
  // A helper waits for the sidecars to stop, so they come first.
  return ["sidecar", "native-sidecar", "helper"].flatMap((wanted) =>
    containers
      .filter(({ role, startedMs }) => role === wanted && startedMs && mains.length > 0)
      .map(({ name, role, endedMs }) =>
        period("upload", fromMs, endedMs, role === "helper" ? undefined : `sidecar ${name}`),
      ),
  );
}

function findShortage(events: CoreV1Event[]): string | undefined {
  const refusal = events.findLast(({ reason }) => reason === "FailedScheduling")?.message ?? "";
  const lacks = [...refusal.matchAll(/Insufficient ([\w./-]*\w)|Too many (pods)/g)].map(
    ([, name, pods]) => name ?? pods,
  );
  return lacks.length > 0 ? `no node had room (${[...new Set(lacks)].slice(0, 3).join(", ")})` : undefined;
}

function firstTime(event: CoreV1Event): number {
  return msOf(event.firstTimestamp ?? event.eventTime) ?? timeOf(event);
}
