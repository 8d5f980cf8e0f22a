import type { ContainerSnapshot, PodSnapshot } from "../../../../proto/snapshot.ts";
import { isRunning, mayHoldBackOutput, withRole } from "../../../model/pod.ts";
import { LogProgress } from "../../../model/progress/log-progress.ts";
import { hasNewLines, type LogPosition, readNewLines } from "../logs/log-tail.ts";
import { currentLogPath } from "../logs/paths.ts";

/** Two of containerd's longest records. Whatever a step has logged before these since the last read is skipped. */
const WINDOW_BYTES = 33 * 1024;

export interface LogSample {
  progress?: string;
  lineHash?: number;
  /** The log has said something new since the last sample, or may have. */
  hasChanged: boolean;
}

/** The log of one run of a main container. */
interface ContainerLog {
  container: ContainerSnapshot;
  path: string;
  progress: LogProgress;
  position?: LogPosition;
  /** When it had last been written as it was first seen. Before the first read, only that tells what is new. */
  foundWrittenAtMs?: number;
  lastLineHash?: number;
  hasReported?: true;
}

/** The progress in the logs of one pod's main containers. */
export class ProgressLog {
  problem: string | undefined;
  /** By path, in the order of the pod's spec. */
  private logs = new Map<string, ContainerLog>();
  private cpuMs: number | undefined;

  constructor(
    private pod: PodSnapshot,
    private readonly root: string | undefined,
    private readonly readCpuMs: () => number | undefined,
  ) {
    if (pod.stallAfterMs !== undefined) this.cpuMs = readCpuMs();
  }

  get isAtWork(): boolean {
    return this.logs.size > 0;
  }

  get hasNewLines(): boolean {
    return this.logs.values().some(({ path, position }) => hasNewLines(path, position));
  }

  /** Returns whether a container has ended since. Its log must be read now, before the kubelet removes it. */
  update(pod: PodSnapshot): boolean {
    const before = withRole(this.pod, "main");
    this.pod = pod;
    const entries = withRole(pod, "main").flatMap((container): [string, ContainerLog][] => {
      const path = currentLogPath(this.root, pod, container);
      const known = this.logs.get(path);
      const wasWaiting = before.some(({ name, state }) => name === container.name && state === "waiting");
      if (!known && !isRunning(container) && !(wasWaiting && container.state === "terminated")) return [];
      return [[path, Object.assign(known ?? open(path), { container })]];
    });
    this.logs = new Map(entries);
    return entries.some(([, { container }]) => !isRunning(container));
  }

  read(): LogSample {
    this.problem = undefined;
    const logs = [...this.logs.values()];
    const hasChanged = logs.map((log) => this.readOne(log)).includes(true);
    for (const { container, path } of logs) if (!isRunning(container)) this.logs.delete(path);
    // Where containers take turns, those that wait have logged nothing.
    for (const log of logs) {
      const { value, unfinishedValue, lastValue, lastUpdate = "" } = log.progress;
      const progress = log.hasReported ? lastValue : isRunning(log.container) ? unfinishedValue : value;
      if (!progress) continue;
      log.hasReported = true;
      return { progress, lineHash: Bun.hash.crc32(lastUpdate), hasChanged };
    }
    return { hasChanged };
  }

  /** Whether it may have drawn a bar that the runtime holds back, since this was last asked. Drawing takes some CPU. */
  mayHaveDrawn(): boolean {
    if (!mayHoldBackOutput(this.pod)) return false;
    const before = this.cpuMs;
    this.cpuMs = this.readCpuMs();
    if (this.logs.values().some(({ progress }) => progress.comesInLines)) return false;
    return this.cpuMs === undefined || this.cpuMs !== before;
  }

  private readOne(log: ContainerLog): boolean {
    const tail = readNewLines(log.path, WINDOW_BYTES, log.position);
    if (!tail || "problem" in tail) {
      this.problem ??= tail?.problem;
      return true;
    }
    const { lines, position } = tail;
    const wasLost = lines.length === 0 && position.offset > (log.position?.offset ?? 0);
    const isOld = !log.position && tail.writtenAtMs === log.foundWrittenAtMs;
    log.position = position;
    log.progress.add(lines);
    const hashBefore = log.lastLineHash;
    const last = lines.at(-1);
    if (last !== undefined) log.lastLineHash = Bun.hash.crc32(last);
    return !isOld && (wasLost || lines.some((line) => Bun.hash.crc32(line) !== hashBefore));
  }
}

function open(path: string): Omit<ContainerLog, "container"> {
  const found = readNewLines(path, 0);
  const foundWrittenAtMs = found && "writtenAtMs" in found ? found.writtenAtMs : undefined;
  return { path, progress: new LogProgress(), foundWrittenAtMs };
}
