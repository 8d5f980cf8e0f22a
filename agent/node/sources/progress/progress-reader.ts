import type { ProgressFault } from "../../../../proto/observation.ts";
import type { StepStatus } from "../../../../proto/status.ts";
import { progressInvalid } from "../../../rules/progress-invalid.ts";
import type { PodState } from "../../core/pod-state.ts";
import { DepartedPods } from "../../sinks/departed.ts";
import { ProgressSender } from "../../sinks/progress/progress-sender.ts";
import { DampedFact } from "../damped-fact.ts";
import type { Probe } from "../probe.ts";
import type { Reader, SourceContext } from "../source.ts";
import { ProgressFiles } from "./progress-files.ts";
import { ProgressRate } from "./rate.ts";
import type { ProgressSample } from "./sampler.ts";

/** For how many deleted pods an unsent value is kept. Pods can finish faster than their progress is written. */
const MAX_DEPARTED = 250;

interface FollowedFile {
  state: PodState;
  pod?: PodState["pod"];
  sender: ProgressSender;
  rate: ProgressRate;
  observed?: string;
  /** The last line, when it last changed, and when the rules were last told of such a change. */
  line: { hash?: number; changedAt: number; notifiedAt: number };
  fault?: ProgressFault | null;
  faults: DampedFact;
}

/** Joins each pod's progress file to the rules and to its sender. */
export class ProgressReader implements Reader {
  private readonly files: ProgressFiles;
  private readonly followed = new Map<string, FollowedFile>();
  /** Also those whose pod has gone with something still unsent. */
  private readonly senders = new Set<ProgressSender>();
  private readonly departed: DepartedPods<ProgressSender>;
  private intervalMs: number;

  /** Reads the file once more, before a rule reports that progress has stalled. */
  readonly probe: Probe<"progressFault"> = {
    name: "progressFault",
    read: ({ pod }) => {
      this.files.read(pod.uid);
      this.notifyLineChange(pod.uid, 0);
      return this.followed.get(pod.uid)?.fault;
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
    const followed = this.followed.get(pod.uid) ?? (pod.progressFile && !gone ? this.follow(state) : undefined);
    if (!followed) return;
    if (gone) {
      this.leave(followed);
    } else if (followed.pod !== pod) {
      followed.pod = pod;
      this.files.follow(pod);
      followed.sender.reconciler.trigger();
    }
  }

  reviewWrittenFields({ pod }: PodState): void {
    this.followed.get(pod.uid)?.sender.reconciler.trigger();
  }

  /** Reads the file now, without waiting for the pod's turn in the write queue. */
  statusOf(uid: string): Partial<StepStatus> {
    const followed = this.followed.get(uid);
    if (followed) this.files.read(uid);
    return { progress: followed?.rate.estimate(this.context.sinks.clock.now()) };
  }

  /** Reads every file, so that the journal has its value, and sends what the node's budget allows. */
  async flush(): Promise<void> {
    this.intervalMs = 0;
    for (const uid of this.followed.keys()) this.files.read(uid);
    for (const { reconciler } of this.senders) reconciler.trigger();
    await Promise.all([...this.senders].map(({ reconciler }) => reconciler.settled()));
  }

  stop(): void {
    this.files.stop();
    for (const { faults } of this.followed.values()) faults.drop();
    for (const sender of this.senders) sender.stop();
  }

  private follow(state: PodState): FollowedFile {
    const { uid } = state.pod;
    const { sinks, remembered } = this.context;
    const file = { read: () => this.files.read(uid), intervalMs: () => this.intervalMs };
    const sender = new ProgressSender(sinks, state, file, remembered(uid)?.progress);
    const faults = new DampedFact(sinks.clock, this.context.observe);
    const followed: FollowedFile = {
      state,
      sender,
      rate: new ProgressRate(),
      line: { changedAt: -Infinity, notifiedAt: -Infinity },
      faults,
    };
    this.followed.set(uid, followed);
    this.senders.add(sender);
    return followed;
  }

  private take(uid: string, { progress, lineHash, fault, doubtful }: ProgressSample): void {
    const { observe, sinks } = this.context;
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
    if (progress === undefined) return;
    const { line } = followed;
    if (progress === followed.observed && lineHash !== line.hash) line.changedAt = sinks.clock.now();
    line.hash = lineHash;
    this.notifyLineChange(uid, this.context.config.progress.intervalMs);
    if (progress === followed.observed) return;
    followed.observed = progress;
    followed.rate.add(progress, sinks.clock.now());
    observe({ kind: "fact", uid, name: "progress", value: progress });
    followed.sender.value = progress;
    followed.sender.reconciler.trigger();
  }

  /** A fault that keeps coming back is told less and less often. That it has gone is always told at once. */
  private notifyFault({ state, faults }: FollowedFile, value: ProgressFault | null): void {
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

  private leave({ state, sender, faults }: FollowedFile): void {
    const { uid } = state.pod;
    this.files.read(uid);
    this.files.drop(uid);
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
