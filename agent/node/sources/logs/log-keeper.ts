import type { V1Node } from "@kubernetes/client-node";
import type { LogEnding } from "../../../../proto/history.ts";
import type { ContainerSnapshot } from "../../../../proto/snapshot.ts";
import { Alarm, MINUTE, SECOND, sleep } from "../../../base/clock.ts";
import { NODES } from "../../../base/resources.ts";
import { findEnding, findInterruption, hasStopped } from "../../../model/log/ending.ts";
import { isTerminal } from "../../../model/pod.ts";
import { wantsLogs } from "../../../model/policy.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { Reader, SourceContext } from "../source.ts";
import { LogFile } from "./log-file.ts";
import { LogSender } from "./log-sender.ts";
import { containerLogsDir } from "./paths.ts";

/** The kubelet looks for logs to rotate every 10 s. */
const SLOW_MS = 5 * SECOND;
/** For a log that is about to appear, to be rotated or to be removed. */
const FAST_MS = SECOND;
/** A pod that is deleted by force leaves the API server while its containers still write their last words. */
const LAST_WORDS_MS = 5 * SECOND;
/** The kubelet signals the pods and marks its node at the same moment. */
const NODE_STATUS_LAG_MS = SECOND / 2;
const NO_OUTPUT = ["StartError", "ContainerStatusUnknown"];

interface FollowedPod {
  state: PodState;
  /** By container, its latest run. */
  runs: Map<string, ContainerRun>;
  goneAt?: number;
}

interface ContainerRun {
  file: LogFile;
  isSettled: boolean;
  /** It was seen before it stopped, so an interruption of its pod is an interruption of its work. */
  wasAtWork: boolean;
}

/** Holds the log of each running container open, and hands on those of the containers that do not succeed. */
export class LogKeeper implements Reader {
  private readonly pods = new Map<string, FollowedPod>();
  private readonly sender: LogSender;
  private readonly alarm: Alarm;
  private sweptAt = -Infinity;

  constructor(private readonly context: SourceContext) {
    this.sender = new LogSender(context);
    this.alarm = new Alarm(context.sinks.clock, () => this.poll());
  }

  follows(uid: string): boolean {
    return this.pods.has(uid);
  }

  review(state: PodState): void {
    const { config, sinks } = this.context;
    const followed: FollowedPod = this.pods.get(state.pod.uid) ?? { state, runs: new Map() };
    if (!wantsLogs(config, state.pod)) {
      this.forget(followed);
      return;
    }
    this.pods.set(state.pod.uid, Object.assign(followed, { state }));
    for (const container of state.pod.containers) this.reviewContainer(followed, container);
    if (state.gone) followed.goneAt ??= sinks.clock.now();
    if (isAtWork(followed)) this.alarm.by(sinks.clock.now() + FAST_MS);
    else if (state.gone) this.forget(followed);
  }

  /** Sends what is owed. A running container has failed only if its pod or its node is on the way out. */
  async flush(): Promise<void> {
    for (const followed of this.pods.values()) {
      const interruption = findInterruption(followed.state);
      if (interruption) this.cutShort(followed, interruption);
    }
    this.sender.hurry();
    if (this.pods.values().some(isAtWork) && (await this.isNodeShuttingDown()))
      for (const followed of this.pods.values()) this.cutShort(followed, "node-shutdown");
    await this.sender.settled();
  }

  stop(): void {
    this.alarm.set(Infinity);
    for (const followed of this.pods.values()) this.forget(followed);
    this.sender.stop();
  }

  private reviewContainer(followed: FollowedPod, container: ContainerSnapshot): void {
    const { state, runs } = followed;
    const { name, restarts = 0, previous } = container;
    const asPrevious = { ...container, exitCode: previous?.exitCode, reason: previous?.reason };
    let run = runs.get(name);
    if (run?.file.restarts !== restarts) {
      const isLast = run?.file.restarts === restarts - 1;
      if (run && !isLast && !run.isSettled) run.file.close();
      // While it waits for a restart, `previous` is the run that `restarts` counts, and not the one before.
      const unseen = restarts > 0 && container.state !== "waiting" ? this.begin(state, name, restarts - 1) : undefined;
      const before = isLast ? run : unseen;
      // The kubelet also counts a restart for a container that it has removed from an evicted pod.
      if (before) this.settle(state, asPrevious, before, before.wasAtWork ? findInterruption(state) : undefined, true);
      run = this.begin(state, name, restarts);
      runs.set(name, run);
    }
    if (run.isSettled) return;
    if (!hasStopped(state.pod, container)) {
      run.wasAtWork = true;
      run.file.refresh();
      return;
    }
    const isInBackOff = container.state === "waiting" && previous !== undefined;
    const interruption = run.wasAtWork || container.exitCode !== 0 ? findInterruption(state) : undefined;
    const willRestart = state.pod.restartPolicy !== "Never" && !isTerminal(state.pod) && !interruption;
    this.settle(state, isInBackOff ? asPrevious : container, run, interruption, willRestart);
  }

  private begin({ pod }: PodState, container: string, restarts: number): ContainerRun {
    const dir = containerLogsDir(this.context.podLogsDir, pod, container);
    return { file: new LogFile(dir, restarts), isSettled: false, wasAtWork: false };
  }

  private settle(
    state: PodState,
    container: ContainerSnapshot,
    run: ContainerRun,
    interruption: LogEnding | undefined,
    isRestarted: boolean = false,
  ): void {
    if (run.isSettled) return;
    run.isSettled = true;
    const { file } = run;
    const found = findEnding(state, container, interruption);
    if (found) file.refresh();
    // A container that never started has no log to miss.
    const hasRun = file.isOpen || (container.id !== undefined && !NO_OUTPUT.includes(container.reason ?? ""));
    const ending = found === "failed" && isRestarted ? "restarted" : found;
    if (ending && hasRun) this.sender.add({ pod: state.pod, container, ending, file });
    else file.close();
  }

  private cutShort({ state, runs }: FollowedPod, interruption: LogEnding): void {
    for (const container of state.pod.containers) {
      const run = runs.get(container.name);
      if (run) this.settle(state, container, run, interruption);
    }
  }

  private forget({ state, runs }: FollowedPod): void {
    for (const { file, isSettled } of runs.values()) if (!isSettled) file.close();
    this.pods.delete(state.pod.uid);
  }

  /** It does not rest on the pods' statuses, which come late, or not at all while the API server is down. */
  private poll(): void {
    const now = this.context.sinks.clock.now();
    const isSweep = now - this.sweptAt >= SLOW_MS;
    if (isSweep) this.sweptAt = now;
    for (const followed of this.pods.values()) {
      const { state, runs, goneAt } = followed;
      let isAnyThere = false;
      for (const { file, isSettled } of runs.values()) {
        if (isSettled) continue;
        const isUrgent = goneAt !== undefined || file.isLarge || (!file.isOpen && now - state.seenAt < MINUTE);
        if (isUrgent || isSweep) isAnyThere = file.refresh() || isAnyThere;
        this.alarm.by(isUrgent ? now + FAST_MS : this.sweptAt + SLOW_MS);
      }
      if (goneAt === undefined || (isAnyThere && now - goneAt < LAST_WORDS_MS)) continue;
      this.cutShort(followed, findInterruption(state) ?? "deleted");
      this.forget(followed);
    }
  }

  private async isNodeShuttingDown(): Promise<boolean> {
    const { api, sinks } = this.context;
    await sleep(sinks.clock, NODE_STATUS_LAG_MS);
    const reply = await api.send<V1Node>({ verb: "get", resource: NODES, name: sinks.node, timeoutMs: SECOND });
    const ready = reply.ok ? reply.body.status?.conditions?.find(({ type }) => type === "Ready") : undefined;
    return !!ready?.message?.includes("node is shutting down");
  }
}

function isAtWork({ runs }: FollowedPod): boolean {
  return runs.values().some(({ isSettled }) => !isSettled);
}
