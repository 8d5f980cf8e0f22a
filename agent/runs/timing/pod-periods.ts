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

export type Container = ContainerSnapshot &
  Partial<Pick<RunPod["containers"][string], "startedMs" | "endedMs" | "ranBefore">> & { events: CoreV1Event[] };

export const SANDBOX_EVENTS =
  /^(Failed(Mount|AttachVolume|MapVolume|CreatePod\w+)|NetworkNotReady|SuccessfulAttachVolume)$/;

/** `endMs` is when its step ended, or now. With `hasWork`, its engine has said when the work ran. */
export function listPodPeriods(pod: RunPod, events: CoreV1Event[], endMs: number, hasWork: boolean): Period[] {
  const containers = listContainers(pod, events);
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

export function groupByContainer(events: CoreV1Event[]): Map<string | undefined, CoreV1Event[]> {
  return Map.groupBy(events, ({ involvedObject }) => /\{(.*)\}/.exec(involvedObject.fieldPath ?? "")?.[1]);
}

/** The kubelet writes no status while it pulls an image, so a pod's Events can be minutes ahead of it. */
function listContainers({ snapshot, containers }: RunPod, events: CoreV1Event[]): Container[] {
  const byName = groupByContainer(events);
  return snapshot.containers.map((container, index, all) => {
    const { startedMs, endedMs, ranBefore } = containers[container.name] ?? {};
    const own = byName.get(container.name) ?? [];
    const [started, next] = [own.find(({ reason }) => reason === "Started"), byName.get(all[index + 1]?.name ?? "")];
    const isStale = snapshot.phase === "Pending" && !container.previous;
    return {
      ...{ ...container, ranBefore, events: own },
      startedMs: startedMs ?? (isStale && started ? firstTime(started) : undefined),
      endedMs: endedMs ?? (isStale && next && container.role === "init" ? Math.min(...next.map(firstTime)) : undefined),
    };
  });
}

function listWork(pod: RunPod, containers: Container[], hasWork: boolean): Period[] {
  const mains = containers.filter(({ role }) => role === "main");
  const { runsContainersInTurn, withholdsStart } = engineOf(pod.snapshot);
  if (!runsContainersInTurn) return mains.flatMap((main) => listRuns(pod, main, "work"));
  // Each waits inside until the engine has seen them all run, and the sidecars ready.
  const all = containers.filter(({ role }) => role !== "init");
  // Such an engine stops a sidecar by restarting it with another image, and the status may then lose its first run.
  const findStart = ({ restarts, startedMs, ranBefore, events }: Container): number =>
    (restarts ? (ranBefore?.[0] ?? findPull(events)?.toMs) : startedMs) ?? Infinity;
  const startedMs = Math.max(...all.map(findStart));
  if (startedMs === Infinity) return [];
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
export function listSetup(
  containers: Container[],
  events: CoreV1Event[],
  scheduledMs: number,
  endMs: number,
): Period[] {
  const periods: Period[] = [];
  let fromMs = scheduledMs;
  for (const [index, container] of containers.entries()) {
    const { role, image, startedMs, endedMs, ranBefore, restarts = 0 } = container;
    const before = index === 0 ? "sandbox" : "startup";
    const pull = findPull(container.events);
    const isFirstRunKnown = restarts <= (ranBefore && startedMs ? 1 : 0);
    const toMs = isFirstRunKnown ? (ranBefore?.[0] ?? startedMs ?? endMs) : Math.min(pull?.toMs ?? fromMs, endMs);
    if (pull) {
      periods.push({ ...pull, toMs: Math.min(pull.toMs, toMs) }, period(before, fromMs, Math.min(pull.fromMs, toMs)));
      // Where only Events tell of a container, the lack of its start may be that of the Event.
      if (startedMs || !isEnded(container)) periods.push(period("startup", pull.toMs, toMs));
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
  const took = /\((\S{1,40}) including waiting/.exec(message)?.[1] ?? /" in ([\d.hms]+?)\.?( |$)/.exec(message)?.[1];
  const fromMs = pulling ? firstTime(pulling) : toMs - (parseDuration(took ?? "") ?? 0);
  return period("pull", Math.min(fromMs, toMs), toMs, cleanImage(/"(.*?)"/.exec(message)?.[1] ?? ""));
}

export function listUpload(containers: Container[]): Period[] {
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

export function findShortage(events: CoreV1Event[]): string | undefined {
  const refusal = events.findLast(({ reason }) => reason === "FailedScheduling")?.message ?? "";
  const lacks = [...refusal.matchAll(/Insufficient ([\w./-]*\w)|Too many (pods)/g)].map(
    ([, name, pods]) => name ?? pods,
  );
  return lacks.length > 0 ? `no node had room (${[...new Set(lacks)].slice(0, 3).join(", ")})` : undefined;
}

export function firstTime(event: CoreV1Event): number {
  return msOf(event.firstTimestamp ?? event.eventTime) ?? timeOf(event);
}
