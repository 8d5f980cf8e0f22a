import type { CoreV1Event } from "@kubernetes/client-node";
import type { PodUsage } from "../../../proto/usage.ts";
import { SECOND } from "../../base/clock.ts";
import { type Period, period } from "../../model/course.ts";
import {
  type Container,
  findShortage,
  firstTime,
  groupByContainer,
  listSetup,
  listUpload,
  SANDBOX_EVENTS,
} from "./pod-periods.ts";

const RUN_PHASES: Partial<Record<Container["role"], "init" | "work">> = { init: "init", main: "work" };

/** What Events still show of a pod that is gone. With `hasWork`, its engine has said when the work ran. */
export function listGonePeriods(
  events: CoreV1Event[],
  usage: PodUsage | undefined,
  endMs: number,
  hasWork: boolean,
): Period[] {
  const containers = listContainers(events, usage);
  const [refusedMs, scheduledMs] = [findFirst(events, /^FailedScheduling$/), findFirst(events, /^Scheduled$/)];
  const heldMs = findFirst(events, SANDBOX_EVENTS);
  const isUnplaced = events.every(({ reason }) => reason === "FailedScheduling");
  const isWhole = !hasWork && containers.length === usage?.containers.length;
  return [
    ...containers.flatMap(({ name, role, startedMs, endedMs }) => {
      const phase = role === "init" || isWhole ? RUN_PHASES[role] : undefined;
      return phase && startedMs && endedMs ? period(phase, startedMs, endedMs, role === "init" ? name : undefined) : [];
    }),
    ...listSetup(containers, [], scheduledMs ?? heldMs ?? findFirst(containers[0]?.events ?? [], /./) ?? endMs, endMs),
    ...(isWhole ? listUpload(containers) : []),
    ...(heldMs && containers.length === 0 ? [period("sandbox", scheduledMs ?? heldMs, undefined)] : []),
    ...(refusedMs && (scheduledMs || isUnplaced)
      ? [period("scheduling", refusedMs, scheduledMs, findShortage(events))]
      : []),
  ];
}

/** No Event gives a container's end. An agent has measured it, or else the next one's start shows an init container's. */
function listContainers(events: CoreV1Event[], usage: PodUsage | undefined): Container[] {
  const isInit = ([first]: CoreV1Event[]): boolean =>
    !!first?.involvedObject.fieldPath?.startsWith("spec.initContainers");
  return [...groupByContainer(events)]
    .flatMap(([name, own]) => (name ? { name, own, firstMs: findFirst(own, /./) ?? 0 } : []))
    .sort((a, b) => a.firstMs - b.firstMs || Number(isInit(b.own)) - Number(isInit(a.own)))
    .map(({ name, own }, index, all): Container => {
      const { role = isInit(own) ? "init" : "sidecar", seconds } =
        usage?.containers.find((each) => each.name === name) ?? {};
      const startedMs = findFirst(own, /^Started$/);
      const nextMs = role === "init" ? all[index + 1]?.firstMs : undefined;
      const endedMs = startedMs && seconds !== undefined ? startedMs + seconds * SECOND : nextMs;
      const hasRestarted = own.some(({ reason, count = 1 }) => reason === "Started" && count > 1);
      return { name, role, state: "terminated", startedMs, endedMs: hasRestarted ? undefined : endedMs, events: own };
    });
}

function findFirst(events: CoreV1Event[], reasons: RegExp): number | undefined {
  const times = events.filter(({ reason = "" }) => reasons.test(reason)).map(firstTime);
  return times.length > 0 ? Math.min(...times) : undefined;
}
