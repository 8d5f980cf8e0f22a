import type { ProgressFault } from "../../../../proto/observation.ts";
import type { StepStatus } from "../../../../proto/status.ts";
import { findProgressSources } from "../../../model/policy.ts";
import { progressInvalid } from "../../../rules/progress-invalid.ts";
import { progressStalled } from "../../../rules/progress-stalled.ts";
import type { PodState } from "../../core/pod-state.ts";
import { DepartedPods } from "../../sinks/departed.ts";
import { ProgressSender } from "../../sinks/progress/progress-sender.ts";
import { DampedFact } from "../damped-fact.ts";
import type { Probe } from "../probe.ts";
import type { Reader, SourceContext } from "../source.ts";
import { ProgressFiles } from "./progress-files.ts";
import type { LogSample } from "./progress-log.ts";
import type { ProgressLogs } from "./progress-logs.ts";
import { ProgressRate } from "./rate.ts";
import type { ProgressSample } from "./sampler.ts";

/** For how many deleted pods an unsent value is kept. Pods can finish faster than their progress is written. */
const MAX_DEPARTED = 250;

interface FollowedPod {
  state: PodState;
  pod?: PodState["pod"];
  sender: ProgressSender;
  rate: ProgressRate;
  observed?: string;
  /** The last line, when it last changed, and when the rules were last told of such a change. */
  line: { hashes: { file?: number; log?: number }; changedAt: number; notifiedAt: number };
  /** Its file has given a value, so its log no longer counts. */
  hasFileValue?: true;
  /** When its log last said something new, and the last such time that the rules were told of. */
  log: { changedAt: number; notified: number };
  fault?: ProgressFault | null;
  faults: DampedFact;
}

/** Joins each pod's progress file or log to the rules and to its sender. */
export class ProgressReader implements Reader {
  private readonly files: ProgressFiles;
  private readonly followed = new Map<string, FollowedPod>();
  /** Also those whose pod has gone with something still unsent. */
  private readonly senders = new Set<ProgressSender>();
  private readonly departed: DepartedPods<ProgressSender>;
  private intervalMs: number;
  /** Loaded when the first pod wants its log read. */
  private logs: ProgressLogs | undefined;
  private loading: Promise<void> | undefined;
  private isStopped = false;

  /** Reads the file and the log once more, before a rule reports that progress has stalled. */
  readonly probe: Probe<"progressFault"> = {
    name: "progressFault",
    read: ({ pod }) => {
      const followed = this.followed.get(pod.uid);
      if (followed && this.readsLog(followed) && !this.logs) return undefined;
      this.read(pod.uid);
      this.notifyLineChange(pod.uid, 0);
      if (followed) this.notifyLogChange(followed);
      return followed?.fault;
    },
  };

  constructor(private readonly context: SourceContext) {
    const { kubeletDir, cgroups, sinks, config, engineOf, onDegraded } = context;
    this.intervalMs = config.progress.intervalMs;
    this.departed = new DepartedPods(sinks.clock, MAX_DEPARTED, (sender) => this.forget(sender));
    this.files = new ProgressFiles({
      kubeletDir,
      cgroups,
      clock: sinks.clock,
      onChange: (uid) => this.followed.get(uid)?.sender.noteChange(),
      onSample: (uid, sample) => this.take(uid, sample),
      crashesExecutor: (pod, tail) => engineOf(pod).progressCrash?.isIn(pod, tail) ?? false,
      onDegraded: (problem) => onDegraded("progress-files", problem),
    });
  }

  review(state: PodState): void {
    const { pod, gone } = state;
    const followed = this.followed.get(pod.uid) ?? (!gone && this.hasSource(state) ? this.follow(state) : undefined);
    if (!followed) return;
    if (gone) {
      this.leave(followed);
    } else if (followed.pod !== pod) {
      followed.pod = pod;
      if (this.context.config.readKubeletDir) this.files.follow(pod);
      this.followLog(followed);
      followed.sender.reconciler.trigger();
    }
  }

  reviewWrittenFields({ pod }: PodState): void {
    this.followed.get(pod.uid)?.sender.reconciler.trigger();
  }

  /** Reads the file now, without waiting for the pod's turn in the write queue. */
  statusOf(uid: string): Partial<StepStatus> {
    const followed = this.followed.get(uid);
    if (followed) this.read(uid);
    return { progress: followed?.rate.estimate(this.context.sinks.clock.now()) };
  }

  /** Reads every file, so that the journal has its value, and sends what the node's budget allows. */
  async flush(): Promise<void> {
    this.intervalMs = 0;
    for (const uid of this.followed.keys()) this.read(uid);
    for (const { reconciler } of this.senders) reconciler.trigger();
    await Promise.all([...this.senders].map(({ reconciler }) => reconciler.settled()));
  }

  stop(): void {
    this.isStopped = true;
    this.files.stop();
    this.logs?.stop();
    for (const { faults } of this.followed.values()) faults.drop();
    for (const sender of this.senders) sender.stop();
  }

  private hasSource({ pod }: PodState): boolean {
    const { file, log } = findProgressSources(this.context.config, pod);
    return file || log;
  }

  private readsLog({ state, hasFileValue }: FollowedPod): boolean {
    return !hasFileValue && findProgressSources(this.context.config, state.pod).log;
  }

  private read(uid: string): void {
    this.files.read(uid);
    this.logs?.read(uid);
  }

  /** Reading a file renews its watches, which is too dear for each line of a log. */
  private readChanges(uid: string): void {
    if (!this.files.isUnchanged(uid)) this.files.read(uid);
    this.logs?.read(uid);
  }

  private followLog(followed: FollowedPod): void {
    const { pod } = followed.state;
    if (!this.readsLog(followed)) this.logs?.drop(pod.uid);
    else if (this.logs) this.logs.follow(pod);
    else this.loading ??= this.loadLogs().catch((error) => this.context.sinks.onFault(error, pod));
  }

  private async loadLogs(): Promise<void> {
    const { ProgressLogs } = await import("./progress-logs.ts");
    if (this.isStopped) return;
    this.logs = new ProgressLogs(this.context, {
      onChange: (uid) => this.followed.get(uid)?.sender.noteChange(),
      onSample: (uid, sample) => this.takeFromLog(uid, sample),
    });
    for (const followed of this.followed.values()) this.followLog(followed);
  }

  private follow(state: PodState): FollowedPod {
    const { uid } = state.pod;
    const { sinks, remembered } = this.context;
    const file = {
      read: () => this.readChanges(uid),
      intervalMs: () => this.intervalMs,
      isFromLog: () => this.readsLog(followed),
    };
    const sender = new ProgressSender(sinks, state, file, remembered(uid)?.progress);
    const faults = new DampedFact(sinks.clock, this.context.observe);
    const followed: FollowedPod = {
      state,
      sender,
      rate: new ProgressRate(),
      line: { hashes: {}, changedAt: -Infinity, notifiedAt: -Infinity },
      log: { changedAt: -Infinity, notified: -Infinity },
      faults,
    };
    this.followed.set(uid, followed);
    this.senders.add(sender);
    return followed;
  }

  private take(uid: string, { progress, lineHash, fault, doubtful }: ProgressSample): void {
    const followed = this.followed.get(uid);
    if (!followed) return;
    // A fault that the agent's last run found is not cleared by an empty file, or by one that may still have the fault.
    const isBlank =
      followed.fault === undefined &&
      !fault &&
      (!progress || doubtful) &&
      followed.state.tracked.has(progressInvalid.reason);
    if (!isBlank && !Bun.deepEquals(fault, followed.fault)) {
      followed.fault = fault;
      this.notifyFault(followed, fault);
    }
    if (progress !== undefined && this.readsLog(followed)) {
      this.logs?.drop(uid);
      this.context.observe({ kind: "fact", uid, name: "progressLogAgeMs", value: null });
    }
    if (progress !== undefined) followed.hasFileValue = true;
    if (progress !== undefined || lineHash !== undefined) this.takeLine(followed, "file", progress, lineHash);
  }

  private takeFromLog(uid: string, { progress, lineHash, hasChanged }: LogSample): void {
    const followed = this.followed.get(uid);
    if (!followed) return;
    if (progress !== undefined) this.takeLine(followed, "log", progress, lineHash);
    if (hasChanged) followed.log.changedAt = this.context.sinks.clock.now();
    // Until a stall is reported, it is enough that the probe tells the rules.
    if (isReportedStalled(followed.state)) this.notifyLogChange(followed);
  }

  private takeLine(followed: FollowedPod, source: "file" | "log", progress?: string, lineHash?: number): void {
    const { observe, sinks, config } = this.context;
    const { line, state, observed } = followed;
    const { uid } = state.pod;
    const isNew = progress !== undefined && progress !== observed;
    // After a restart of the agent, the line that a step has stalled on is no change.
    const isOldStall = observed === undefined && line.hashes[source] === undefined && isReportedStalled(state);
    if (!isNew && !isOldStall && lineHash !== line.hashes[source]) line.changedAt = sinks.clock.now();
    line.hashes[source] = lineHash;
    this.notifyLineChange(uid, config.progress.intervalMs);
    if (!isNew) return;
    followed.observed = progress;
    followed.rate.add(progress, sinks.clock.now());
    observe({ kind: "fact", uid, name: "progress", value: progress });
    followed.sender.value = progress;
    followed.sender.reconciler.trigger();
  }

  /** A fault that keeps coming back is told less and less often. That it has gone is always told at once. */
  private notifyFault({ state, faults }: FollowedPod, value: ProgressFault | null): void {
    const observation = { kind: "fact", uid: state.pod.uid, name: "progressFault", value } as const;
    if (value) faults.notify(observation);
    else if (!faults.drop() || state.facts.progressFault?.value) this.context.observe(observation);
  }

  /** `12.100%` and `12.101%` round to one value, but the step that writes them is working. */
  private notifyLineChange(uid: string, leastGapMs: number): void {
    const line = this.followed.get(uid)?.line;
    const now = this.context.sinks.clock.now();
    if (!line || line.changedAt <= line.notifiedAt || now - line.notifiedAt < leastGapMs) return;
    line.notifiedAt = now;
    this.context.observe({ kind: "fact", uid, name: "progressLineAgeMs", value: now - line.changedAt });
  }

  private notifyLogChange(followed: FollowedPod): void {
    const { log, state } = followed;
    if (log.changedAt <= log.notified || !this.readsLog(followed)) return;
    log.notified = log.changedAt;
    const value = this.context.sinks.clock.now() - log.changedAt;
    this.context.observe({ kind: "fact", uid: state.pod.uid, name: "progressLogAgeMs", value });
  }

  private leave({ state, sender, faults }: FollowedPod): void {
    const { uid } = state.pod;
    this.read(uid);
    this.files.drop(uid);
    this.logs?.drop(uid);
    faults.drop();
    this.followed.delete(uid);
    if (!sender.outlivesPod) {
      this.forget(sender);
      return;
    }
    void this.departed.flushAndForget(sender, () => {
      sender.reconciler.trigger();
      return sender.reconciler.finished();
    });
  }

  private forget(sender: ProgressSender): void {
    sender.stop();
    this.senders.delete(sender);
  }
}

function isReportedStalled({ tracked }: PodState): boolean {
  return !!tracked.get(progressStalled.reason)?.finding;
}
