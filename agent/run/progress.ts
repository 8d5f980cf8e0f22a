import type { FactObservation, ProgressFault } from "../../proto/observation.ts";
import type { StepStatus } from "../../proto/status.ts";
import { within } from "../base/clock.ts";
import type { PodState } from "../node/pod-state.ts";
import type { Cgroups } from "../observe/cgroups/cgroups.ts";
import type { Probe } from "../observe/probes/probe.ts";
import { ProgressFiles } from "../observe/progress/progress-files.ts";
import type { Reading } from "../observe/progress/readings.ts";
import { AFTERLIFE_MS, type Outlet } from "../report/outlet.ts";
import { PodProgress } from "../report/pod-progress.ts";
import { ProgressRate } from "../report/progress-rate.ts";

/** After so many changes a file's fault stands, so that one that comes and goes is not reported without end. */
const MAX_FAULT_CHANGES = 5;
/** For how many pods that have gone a last value is kept. Pods can leave faster than the write budget serves them. */
const MAX_DEPARTED = 250;

export interface ProgressOptions {
  outlet: Outlet;
  kubeletDir: string;
  cgroups: Cgroups;
  intervalMs: number;
  /** The last value that an earlier run read. It may not have been sent, and its file may be gone. */
  inheritedOf(uid: string): string | undefined;
  observe(observation: FactObservation): void;
  onDegraded(problem: string | undefined): void;
}

interface Followed {
  state: PodState;
  pod?: PodState["pod"];
  sender: PodProgress;
  rate: ProgressRate;
  observed?: string;
  fault?: ProgressFault | null;
  faultChanges: number;
}

/** Joins each pod's progress file to the rules and to its sender. */
export class Progress {
  private readonly files: ProgressFiles;
  private readonly followed = new Map<string, Followed>();
  /** Also those whose pod has gone with something still unsent. */
  private readonly senders = new Set<PodProgress>();
  private readonly departed = new Set<PodProgress>();
  private intervalMs: number;

  /** Reads the file once more for a rule that asks whether it really stands still. */
  readonly probe: Probe<"progressFault"> = {
    name: "progressFault",
    read: ({ pod }) => {
      this.files.read(pod.uid);
      return this.followed.get(pod.uid)?.fault;
    },
  };

  constructor(private readonly options: ProgressOptions) {
    const { kubeletDir, cgroups, outlet, onDegraded, intervalMs } = options;
    this.intervalMs = intervalMs;
    this.files = new ProgressFiles({
      kubeletDir,
      cgroups,
      clock: outlet.clock,
      onChange: (uid) => this.followed.get(uid)?.sender.noteChange(),
      onReading: (uid, reading) => this.take(uid, reading),
      onDegraded,
    });
  }

  review(state: PodState): void {
    const { pod, gone } = state;
    const followed = this.followed.get(pod.uid) ?? (pod.progressFile && !gone ? this.follow(state) : undefined);
    if (!followed) return;
    if (gone) {
      void this.seeOff(followed);
    } else if (followed.pod !== pod) {
      followed.pod = pod;
      this.files.follow(pod);
      followed.sender.chore.poke();
    }
  }

  /** For when the pod's annotations have changed. */
  poke(uid: string): void {
    this.followed.get(uid)?.sender.chore.poke();
  }

  /** Reads the file now, whatever its turn. */
  statusOf(uid: string): StepStatus["progress"] {
    const followed = this.followed.get(uid);
    if (followed) this.files.read(uid);
    return followed?.rate.estimate(this.options.outlet.clock.now());
  }

  /** Reads every file, so that the journal has its value, and sends what the node's budget allows. */
  async flush(): Promise<void> {
    this.intervalMs = 0;
    for (const uid of this.followed.keys()) this.files.read(uid);
    for (const { chore } of this.senders) chore.poke();
    await Promise.all([...this.senders].map(({ chore }) => chore.settled()));
  }

  stop(): void {
    this.files.stop();
    for (const sender of this.senders) sender.stop();
  }

  private follow(state: PodState): Followed {
    const { uid } = state.pod;
    const { outlet, inheritedOf } = this.options;
    const file = { read: () => this.files.read(uid), intervalMs: () => this.intervalMs };
    const sender = new PodProgress(outlet, state, file, inheritedOf(uid));
    const followed: Followed = { state, sender, rate: new ProgressRate(), faultChanges: 0 };
    this.followed.set(uid, followed);
    this.senders.add(sender);
    return followed;
  }

  private take(uid: string, { progress, fault, doubtful }: Reading): void {
    const { observe, outlet } = this.options;
    const followed = this.followed.get(uid);
    if (!followed) return;
    const isFixed = followed.fault && followed.faultChanges >= MAX_FAULT_CHANGES;
    // A fault that an earlier run found is not cleared by a file that says nothing, or that may still have it.
    const isBlank =
      followed.fault === undefined &&
      !fault &&
      (!progress || doubtful) &&
      followed.state.tracked.has("ProgressInvalid");
    if (!isFixed && !isBlank && !Bun.deepEquals(fault, followed.fault)) {
      followed.fault = fault;
      followed.faultChanges += 1;
      observe({ kind: "fact", uid, name: "progressFault", value: fault });
    }
    if (progress === undefined || progress === followed.observed) return;
    followed.observed = progress;
    followed.rate.add(progress, outlet.clock.now());
    observe({ kind: "fact", uid, name: "progress", value: progress });
    followed.sender.value = progress;
    followed.sender.chore.poke();
  }

  private async seeOff({ state, sender }: Followed): Promise<void> {
    const { uid } = state.pod;
    this.files.read(uid);
    this.files.drop(uid);
    this.followed.delete(uid);
    // Only a task result outlives its pod.
    if (state.pod.argo) {
      this.departed.add(sender);
      const [oldest = sender] = this.departed;
      if (this.departed.size > MAX_DEPARTED) this.forget(oldest);
      sender.chore.poke();
      await within(this.options.outlet.clock, AFTERLIFE_MS, sender.chore.finished());
    }
    this.forget(sender);
  }

  private forget(sender: PodProgress): void {
    sender.stop();
    this.senders.delete(sender);
    this.departed.delete(sender);
  }
}
