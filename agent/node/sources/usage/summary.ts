import type { LogEnd } from "../../../../proto/log-end.ts";
import type { ContainerRunUsage } from "../../../../proto/observation.ts";
import type { ContainerSnapshot, Owner, PodSnapshot } from "../../../../proto/snapshot.ts";
import {
  type ContainerUsage,
  type PodUsage,
  type Resources,
  type UsageFigures,
  WAITS,
} from "../../../../proto/usage.ts";
import { SECOND } from "../../../base/clock.ts";
import { parseQuantity, parseSize } from "../../../base/units.ts";
import { highestRaise } from "../../../model/memory.ts";
import { hasSucceeded, withRole } from "../../../model/pod.ts";
import { bytesLeftFor, findKills, findMemoryNeed } from "../../../sizing/need.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { Counters } from "./counters.ts";
import { isFarBelow } from "./run-meter.ts";

/** The status gives times to the second, which is too coarse for a shorter run. */
const STATUS_IS_PRECISE_MS = 20 * SECOND;

type RunFigure = Exclude<keyof ContainerRunUsage, "name" | "lowerBounds" | "thrashed" | "ended" | "memory">;
type EndedPod = Pick<PodState, "pod" | "facts" | "interrupted"> & Partial<Pick<PodState, "engine">>;

/** The figures that are reported. Returns nothing if no container's cgroup was ever read, and no log shows a cause. */
export function summarize(
  step: EndedPod,
  runs: ContainerRunUsage[],
  totals: Counters | undefined,
  hasExactIo: boolean,
  node?: Resources,
  logEnds?: Map<string, LogEnd>,
): PodUsage | undefined {
  const { pod } = step;
  const containers = pod.containers
    .filter(({ id, name }) => id || runs.some((run) => run.name === name))
    .map((container) => ({
      ...containerUsage(
        step,
        container,
        runs.filter(({ name }) => name === container.name),
        hasExactIo,
      ),
      ...(logEnds?.has(container.name) && { logEnd: logEnds.get(container.name) }),
    }));
  if (containers.every(({ samples, logEnd }) => samples === 0 && !logEnd?.complaint && !logEnd?.engineError))
    return undefined;
  const brief = (owner: Owner | undefined): PodUsage["owner"] =>
    owner && { kind: owner.kind, name: owner.name, uid: owner.uid };
  return {
    version: 1,
    containers,
    pod: { peakWithCacheBytes: totals?.peakChargedBytes, cpuSeconds: rounded(totals && totals.cpuMs / SECOND) },
    template: pod.names?.template ?? pod.name,
    step: pod.names?.step ?? pod.name,
    templateSource: pod.names?.source,
    podResources: readPodResources(pod),
    node,
    owner: brief(pod.owner),
    parent: brief(pod.parent),
    ...(pod.run && { run: pod.run, exit: step.interrupted ? undefined : exitOf(pod) }),
    succeeded: hasDoneItsWork(pod) && !step.interrupted && !step.facts.events?.value.eviction,
  };
}

/** A declared engine may delete a pod as soon as its main container ends, while a sidecar still keeps it Running. */
function hasDoneItsWork(pod: PodSnapshot): boolean {
  const work = [...withRole(pod, "main"), ...withRole(pod, "helper")];
  return pod.phase === "Succeeded" || (!!pod.declared && work.every(hasSucceeded));
}

function readPodResources({ memoryRequest, memoryLimit, cpuRequest, cpuLimit }: PodSnapshot): PodUsage["podResources"] {
  if (!(memoryRequest ?? memoryLimit ?? cpuRequest ?? cpuLimit)) return undefined;
  return { requests: resourcesOf(memoryRequest, cpuRequest), limits: resourcesOf(memoryLimit, cpuLimit) };
}

function exitOf({ containers }: PodSnapshot): PodUsage["exit"] {
  const failed = containers.find(({ id, role, exitCode }) => id && exitCode && (role === "init" || role === "main"));
  return failed && { container: failed.name, code: failed.exitCode ?? 0, reason: failed.reason };
}

/** A container that was restarted has several runs. Its peaks are the highest of theirs, and its totals their sums. */
function containerUsage(
  step: EndedPod,
  container: ContainerSnapshot,
  runs: ContainerRunUsage[],
  hasExactIo: boolean,
): ContainerUsage {
  const { pod, facts, engine } = step;
  const valuesOf = (name: RunFigure): number[] => runs.flatMap((run) => run[name] ?? []);
  const highest = (values: number[]): number | undefined => (values.length > 0 ? Math.max(...values) : undefined);
  const sum = (values: number[]): number | undefined =>
    values.length > 0 ? values.reduce((a, b) => a + b) : undefined;

  const observedMs = sum(valuesOf("observedMs")) ?? 0;
  const isStatusBetter =
    container.ranMs !== undefined &&
    !container.previous &&
    (container.ranMs >= STATUS_IS_PRECISE_MS || observedMs === 0);
  const seconds = ((isStatusBetter ? container.ranMs : observedMs) ?? 0) / SECOND || undefined;
  const waitsItsTurn = engine?.runsContainersInTurn && withRole(pod, "main").indexOf(container) > 0;
  const waitedMs = (waitsItsTurn && highest(valuesOf("waitedMs"))) || 0;
  const turnSeconds = waitedMs > 0 ? (observedMs - waitedMs) / SECOND : undefined;
  const [workedMs, workedSeconds] = [observedMs - waitedMs, turnSeconds ?? seconds];
  const cpuSeconds = sum(valuesOf("cpuSeconds"));
  const figures: UsageFigures = {
    peakBytes: highest(valuesOf("peakBytes")) || undefined,
    peakWithCacheBytes: highest(valuesOf("peakWithCacheBytes")) || undefined,
    cpuSeconds: rounded(cpuSeconds),
    peakCores: rounded(
      highest([
        ...valuesOf("peakCores"),
        ...(cpuSeconds && workedSeconds ? [cpuSeconds / Math.max(1, workedSeconds)] : []),
      ]),
    ),
    throttledShare: workedMs > 0 ? rounded(Math.min(1, (sum(valuesOf("throttledMs")) ?? 0) / workedMs)) : undefined,
    ...Object.fromEntries(WAITS.map((wait) => [wait, rounded(sum(valuesOf(wait)))])),
    readBytes: sum(valuesOf("readBytes")),
    writtenBytes: sum(valuesOf("writtenBytes")),
  };

  const bounds = new Set(runs.flatMap(({ lowerBounds = [] }) => lowerBounds));
  if (isFarBelow(figures.peakBytes ?? 0, highest(valuesOf("unseenBytes")) ?? 0)) bounds.add("peakBytes");
  if (!hasExactIo) bounds.add("readBytes").add("writtenBytes");
  // "At least zero" says nothing.
  for (const name of bounds) figures[name] ||= undefined;
  const lowerBounds = [...bounds].filter((name) => figures[name] !== undefined);
  const resize = facts.resizes?.value[container.name];
  const wasKilled = findKills(step, container).size > 0;
  return {
    name: container.name,
    role: container.role,
    ...figures,
    seconds: rounded(seconds),
    turnSeconds: rounded(turnSeconds),
    burstCores: rounded(highest(valuesOf("burstCores"))),
    leftBytes: highest(runs.map((run) => bytesLeftFor(container, run))) || undefined,
    hitLimitBytes: findMemoryNeed(step, container).hitBytes || undefined,
    ties: container.ties ?? [],
    samples: sum(valuesOf("samples")) ?? 0,
    ...(lowerBounds.length > 0 && { lowerBounds }),
    ...(wasKilled && { oomKilled: true }),
    raisedToBytes: highestRaise(container, resize),
    ...(!wasKilled && facts.loans?.value[container.name]?.state === "filled" && { filledRaise: true }),
    requests: resourcesOf(resize?.declared.requestBytes.toString() ?? container.memoryRequest, container.cpuRequest),
    limits: resourcesOf(resize?.declared.limitBytes.toString() ?? container.memoryLimit, container.cpuLimit),
    otherResources: container.otherResources,
  };
}

function resourcesOf(memory: string | undefined, cpu: string | undefined): Resources {
  return { memoryBytes: memory ? parseSize(memory) : undefined, cpuCores: cpu ? parseQuantity(cpu) : undefined };
}

function rounded(value: number | undefined): number | undefined {
  return value === undefined ? undefined : Number(value.toFixed(3));
}
