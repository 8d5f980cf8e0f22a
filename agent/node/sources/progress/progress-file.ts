import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { Alarm, type Cancel, type Clock } from "../../../base/clock.ts";
import type { FileTail } from "../../../model/engine.ts";
import type { Cgroups } from "../cgroups/cgroups.ts";
import { mayRun } from "../cgroups/container-runs.ts";
import { type FileState, readTail } from "../volumes/volume-file.ts";
import { FileWatcher } from "./file-watcher.ts";
import { type ProgressSample, Sampler } from "./sampler.ts";

export interface ProgressFileOptions {
  podsDir: string;
  names: string[];
  cgroups: Cgroups;
  clock: Clock;
  crashesExecutor(pod: PodSnapshot, tail: FileTail): boolean;
  onChange(): void;
  onSample(sample: ProgressSample): void;
  /** `needsPolling` or `problem` may have changed. */
  onState(): void;
}

/** One pod's progress file. It is watched until it changes, and then left alone until that change has been read. */
export class ProgressFile {
  private readonly watcher: FileWatcher;
  private readonly sampler = new Sampler();
  private readonly confirmation: Alarm;
  private unwatchContainers: Cancel | undefined;
  private isUnread = false;
  private isClosed = false;
  /** What `read` last saw. */
  private seen: FileState = { kind: "missing" };
  private notified: ProgressSample = { fault: null };
  private readError: string | undefined;

  constructor(
    private pod: PodSnapshot,
    private readonly options: ProgressFileOptions,
  ) {
    const { podsDir, names, clock } = options;
    this.watcher = new FileWatcher(podsDir, names, clock, (what) =>
      what === "file" ? this.announce() : this.inspect(),
    );
    this.confirmation = new Alarm(clock, () => this.readUnasked());
  }

  get place(): PodSnapshot["progressFile"] {
    return this.pod.progressFile;
  }

  get needsPolling(): boolean {
    if (this.isClosed || !mayRun(this.pod)) return false;
    return this.isUnread ? !this.unwatchContainers : !this.watcher.isArmed;
  }

  get problem(): string | undefined {
    if (this.isClosed || !mayRun(this.pod)) return undefined;
    if (this.readError) return `cannot read a progress file (${this.readError})`;
    const { refusal } = this.watcher;
    const advice = "raise fs.inotify.max_user_watches and fs.inotify.max_user_instances";
    return refusal && `inotify refuses a watch (${refusal}), so progress files are polled; ${advice}`;
  }

  update(pod: PodSnapshot): void {
    this.pod = pod;
    if (!mayRun(pod)) this.stopWatchingContainers();
    else if (pod.containers.some(({ id }) => id)) {
      this.unwatchContainers ??= this.options.cgroups.watchContainers(pod.uid, () => this.readBeforeRemoval());
    }
    this.readBeforeRemoval();
  }

  read(): void {
    this.isUnread = false;
    this.seen = this.arm();
    const sample = this.take(this.seen);
    this.options.onState();
    this.notify(sample);
  }

  /** Whether inotify would have told of any change since it was last read. */
  get isUnchanged(): boolean {
    return !this.isUnread && this.watcher.isArmed;
  }

  poll(): void {
    if (this.isUnread) this.readUnasked();
    else this.inspect();
  }

  close(): void {
    this.isClosed = true;
    this.watcher.disarm();
    this.confirmation.set(Infinity);
    this.stopWatchingContainers();
    this.options.onState();
  }

  /** A container may have ended, and the kubelet removes the volume soon after the last. */
  private readBeforeRemoval(): void {
    if (!this.isUnread) this.inspect();
    if (this.isUnread) this.readUnasked();
    this.options.onState();
  }

  private inspect(): void {
    if (this.isClosed) return;
    const file = this.arm();
    if (file.kind !== "error" && !Bun.deepEquals(file, this.seen)) this.announce();
    else this.options.onState();
  }

  private announce(): void {
    this.watcher.disarm();
    this.isUnread = true;
    this.options.onState();
    this.options.onChange();
  }

  private arm(): FileState {
    const file = this.watcher.armAndRead();
    // EAGAIN means that the workload holds a lease on the file, which is no fault of the node.
    this.readError = file.kind === "error" && file.code !== "EAGAIN" ? file.code : undefined;
    if (!mayRun(this.pod)) this.watcher.disarm();
    return file;
  }

  private readUnasked(): void {
    if (this.isClosed) return;
    const sample = this.take(readTail(this.options.podsDir, this.options.names));
    const { progress = this.notified.progress, fault } = sample;
    if (progress !== this.notified.progress || !Bun.deepEquals(fault, this.notified.fault)) this.notify(sample);
  }

  private take(file: FileState): ProgressSample {
    const sample = this.sampler.take(
      file,
      (tail) => this.options.crashesExecutor(this.pod, tail),
      this.options.clock.now(),
    );
    this.confirmation.set(this.sampler.dueAt);
    return sample;
  }

  private notify(sample: ProgressSample): void {
    this.notified = { ...this.notified, ...sample };
    this.options.onSample(sample);
  }

  private stopWatchingContainers(): void {
    this.unwatchContainers?.();
    this.unwatchContainers = undefined;
  }
}
