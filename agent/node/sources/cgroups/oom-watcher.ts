import type { Facts } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { Alarm, type Clock, nextOnGrid } from "../../../base/clock.ts";
import { KernelLog } from "../kernel/kernel-log.ts";
import { type LoggedKill, OomLines } from "../kernel/oom-lines.ts";
import type { Cgroups } from "./cgroups.ts";
import { containerRuns, mayRun } from "./container-runs.ts";
import { MemoryEvents } from "./memory-events.ts";
import { containersAround, podOf } from "./names.ts";
import { type KillDetail, PodKills } from "./pod-kills.ts";
import { PolledCounter } from "./polled-counter.ts";

const POLL_MS = 250;
const BLIND_POLL_MS = 1500;
/** A notification can fail to come: inotify's queue may overflow, and the mount option `memory_localevents` stops it. */
const WATCHED_POLL_MS = 5000;
const REWATCH_MS = 30_000;
const MAX_UNCLAIMED_KILLS = 256;

export interface OomWatcherOptions {
  cgroups: Cgroups;
  clock: Clock;
  kernelLog: boolean;
  onKills(uid: string, kills: Facts["oomKills"]): void;
  onDegraded(problem: string | undefined): void;
  vmstatFile?: string;
  kernelLogFile?: string;
}

interface Followed {
  pod: PodSnapshot;
  kills: PodKills;
  reported: Facts["oomKills"];
}

/**
 * Attributes OOM kills to containers. On v2 a pod's `memory.events` wakes it. While any running pod has no such watch,
 * as on v1, it polls the node's one counter, and reads the cgroups only when that has moved.
 */
export class OomWatcher {
  private readonly pods = new Map<string, Followed>();
  private readonly running = new Set<string>();
  private readonly memoryEvents = new MemoryEvents((uid) => this.onMemoryEvent(uid));
  private readonly alarm: Alarm;
  private readonly log: KernelLog | undefined;
  private readonly vmstatFile: string;
  private readonly nodeKills: PolledCounter;
  /** Logged kills of pods that are not followed, or not yet. */
  private unclaimed: LoggedKill[] = [];
  private nodeCount: number | undefined;
  private hasMoved = false;
  private rewatchAt: number;
  private logProblem: string | undefined;
  private problem: string | undefined;

  constructor(private readonly options: OomWatcherOptions) {
    this.vmstatFile = options.vmstatFile ?? "/proc/vmstat";
    this.nodeKills = new PolledCounter(this.vmstatFile, "oom_kill ");
    this.nodeCount = this.nodeKills.read();
    this.rewatchAt = options.clock.now() + REWATCH_MS;
    this.alarm = new Alarm(options.clock, () => this.poll());
    this.log = options.kernelLog ? this.readKernelLog() : undefined;
    queueMicrotask(() => this.notifyProblems());
  }

  follow(pod: PodSnapshot, known: Facts["oomKills"] = {}): void {
    const before = this.pods.get(pod.uid);
    if (before?.pod === pod) return;
    const followed = before ?? { pod, kills: new PodKills(known), reported: known };
    const hasNewRuns = !Bun.deepEquals(containerRuns(pod), before ? containerRuns(before.pod) : []);
    followed.pod = pod;
    this.pods.set(pod.uid, followed);
    if (mayRun(pod) && this.options.cgroups.layout) this.running.add(pod.uid);
    else this.release(pod.uid);
    if (hasNewRuns) this.watch(pod.uid);
    this.schedule();

    if (hasNewRuns) this.count(followed);
    if (!before) this.unclaimed = this.unclaimed.filter((kill) => !this.claim(kill));
    this.report(followed);
  }

  drop(uid: string): void {
    this.pods.delete(uid);
    this.release(uid);
    this.schedule();
  }

  stop(): void {
    this.log?.stop();
    this.nodeKills.close();
    this.pods.clear();
    for (const uid of this.running) this.release(uid);
    this.schedule();
  }

  private release(uid: string): void {
    this.running.delete(uid);
    this.memoryEvents.remove(uid);
  }

  /** Whether the pod has got a new watch. Its counters must be read afterwards, for a kill that came just before. */
  private watch(uid: string): boolean {
    if (!this.running.has(uid) || this.memoryEvents.has(uid)) return false;
    const file = this.options.cgroups.memoryEventsFile(uid);
    return file !== undefined && this.memoryEvents.add(uid, file);
  }

  private rewatch(): void {
    this.rewatchAt = this.options.clock.now() + REWATCH_MS;
    this.memoryEvents.resetWakes();
    for (const uid of this.running) if (this.watch(uid)) this.inspect(uid);
  }

  private onMemoryEvent(uid: string): void {
    const followed = this.pods.get(uid);
    if (!followed) return;
    this.schedule();
    this.count(followed);
    // The log line that names the victim comes just after. If it does not, the poll reports the kill without a name.
    if (this.log) this.alarm.by(this.options.clock.now() + POLL_MS);
    else this.report(followed);
  }

  private readKernelLog(): KernelLog {
    const lines = new OomLines();
    return new KernelLog({
      file: this.options.kernelLogFile ?? "/dev/kmsg",
      clock: this.options.clock,
      onLine: (line) => {
        const kill = lines.read(line);
        if (kill) this.onLogged(kill);
      },
      onGap: () => lines.reset(),
      onProblem: (problem) => {
        this.logProblem = problem;
        this.notifyProblems();
      },
    });
  }

  private onLogged(kill: LoggedKill): void {
    // In a storm the kernel leaves out the line that names the cgroup, but the counters still tell.
    if (!kill.cgroup) this.alarm.by(this.options.clock.now());
    else if (!this.claim(kill)) this.unclaimed = [...this.unclaimed.slice(1 - MAX_UNCLAIMED_KILLS), kill];
  }

  private claim(kill: LoggedKill): boolean {
    for (const { uid, containerId } of containersAround(kill.cgroup ?? "")) {
      const followed = this.pods.get(uid);
      if (!followed) continue;
      this.count(followed);
      followed.kills.logged(containerId, detailOf(kill, uid, containerId));
      this.report(followed);
      return true;
    }
    return false;
  }

  private poll(): void {
    if (this.options.clock.now() >= this.rewatchAt) this.rewatch();
    const nodeCount = this.nodeKills.read();
    const hasMoved = nodeCount === undefined || nodeCount !== this.nodeCount;
    // The kernel raises the node's counter before the cgroup's, so the cgroups are read twice after each change.
    const isDue = hasMoved || this.hasMoved;
    this.nodeCount = nodeCount;
    this.hasMoved = hasMoved;
    this.schedule();
    if (!isDue) return;
    this.notifyProblems();
    for (const uid of this.running) this.inspect(uid);
  }

  private schedule(): void {
    if (this.running.size === 0) this.alarm.set(Infinity);
    else this.alarm.by(nextOnGrid(this.options.clock.now(), this.pollIntervalMs()));
  }

  private pollIntervalMs(): number {
    if (this.memoryEvents.size === this.running.size) return WATCHED_POLL_MS;
    return this.nodeCount === undefined ? BLIND_POLL_MS : POLL_MS;
  }

  private inspect(uid: string): void {
    const followed = this.pods.get(uid);
    if (!followed) return;
    this.count(followed);
    this.report(followed);
  }

  private count({ pod, kills }: Followed): void {
    kills.counted(pod, this.options.cgroups.oomKills(pod.uid));
  }

  private report(followed: Followed): void {
    const kills = followed.kills.report(followed.pod);
    if (Bun.deepEquals(kills, followed.reported)) return;
    followed.reported = kills;
    this.options.onKills(followed.pod.uid, kills);
  }

  private notifyProblems(): void {
    const problems = [
      !this.options.cgroups.layout && "--cgroup-dir holds no cgroup tree, so OOM kills are not counted",
      this.nodeCount === undefined && `${this.vmstatFile} has no oom_kill counter, so every pod's cgroup is polled`,
      this.logProblem,
    ];
    const problem = problems.filter(Boolean).join("; ") || undefined;
    if (problem === this.problem) return;
    this.problem = problem;
    this.options.onDegraded(problem);
  }
}

function detailOf({ victim, rssBytes, limit }: LoggedKill, uid: string, containerId: string): KillDetail {
  if (limit === undefined) return { victim, rssBytes, scope: "node" };
  if (containersAround(limit).some((around) => around.containerId === containerId)) {
    return { victim, rssBytes, scope: "container" };
  }
  // A limit above the pod's, such as that of `kubepods`, is the node's allocatable memory.
  return { victim, rssBytes, scope: podOf(limit.slice(limit.lastIndexOf("/") + 1))?.uid === uid ? "pod" : "node" };
}
