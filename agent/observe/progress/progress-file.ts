import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { Alarm, type Cancel, type Clock } from "../../base/clock.ts";
import type { Cgroups } from "../cgroups/cgroups.ts";
import { mayRun } from "../cgroups/runs.ts";
import { type Reading, Readings } from "./readings.ts";
import { Tripwire } from "./tripwire.ts";
import { readTail, type Sight } from "./volume-file.ts";

export interface ProgressFileOptions {
  podsDir: string;
  names: string[];
  cgroups: Cgroups;
  clock: Clock;
  onChange(): void;
  onReading(reading: Reading): void;
  /** `needsPolling` or `problem` may have changed. */
  onState(): void;
}

/** One pod's progress file. It is either watched for a change, or has one that waits to be read. */
export class ProgressFile {
  private readonly tripwire: Tripwire;
  private readonly readings = new Readings();
  private readonly confirmation: Alarm;
  private unwatchContainers: Cancel | undefined;
  private isUnread = false;
  private isClosed = false;
  /** What `read` last saw. */
  private seen: Sight = { kind: "missing" };
  private told: Reading = { fault: null };
  private readError: string | undefined;

  constructor(
    private pod: PodSnapshot,
    private readonly options: ProgressFileOptions,
  ) {
    const { podsDir, names, clock } = options;
    this.tripwire = new Tripwire(podsDir, names, clock, (what) => (what === "file" ? this.announce() : this.look()));
    this.confirmation = new Alarm(clock, () => this.readUnasked());
  }

  get place(): PodSnapshot["progressFile"] {
    return this.pod.progressFile;
  }

  get needsPolling(): boolean {
    if (this.isClosed || !mayRun(this.pod)) return false;
    return this.isUnread ? !this.unwatchContainers : !this.tripwire.isArmed;
  }

  get problem(): string | undefined {
    if (this.isClosed || !mayRun(this.pod)) return undefined;
    if (this.readError) return `cannot read a progress file (${this.readError})`;
    const { refusal } = this.tripwire;
    const advice = "raise fs.inotify.max_user_watches and fs.inotify.max_user_instances";
    return refusal && `inotify refuses a watch (${refusal}), so progress files are polled; ${advice}`;
  }

  update(pod: PodSnapshot): void {
    this.pod = pod;
    if (!mayRun(pod)) this.stopWatchingContainers();
    else if (pod.containers.some(({ id }) => id)) {
      this.unwatchContainers ??= this.options.cgroups.watchContainers(pod.uid, () => this.rescue());
    }
    this.rescue();
  }

  read(): void {
    this.isUnread = false;
    this.seen = this.arm();
    const reading = this.take(this.seen);
    this.options.onState();
    this.tell(reading);
  }

  poll(): void {
    if (this.isUnread) this.readUnasked();
    else this.look();
  }

  close(): void {
    this.isClosed = true;
    this.tripwire.disarm();
    this.confirmation.set(Infinity);
    this.stopWatchingContainers();
    this.options.onState();
  }

  /** A container may have ended, and the kubelet removes the volume soon after the last. */
  private rescue(): void {
    if (!this.isUnread) this.look();
    if (this.isUnread) this.readUnasked();
    this.options.onState();
  }

  private look(): void {
    if (this.isClosed) return;
    const sight = this.arm();
    if (sight.kind !== "error" && !Bun.deepEquals(sight, this.seen)) this.announce();
    else this.options.onState();
  }

  private announce(): void {
    this.tripwire.disarm();
    this.isUnread = true;
    this.options.onState();
    this.options.onChange();
  }

  private arm(): Sight {
    const sight = this.tripwire.armAndRead();
    // EAGAIN comes of the workload's own lease on the file.
    this.readError = sight.kind === "error" && sight.code !== "EAGAIN" ? sight.code : undefined;
    if (!mayRun(this.pod)) this.tripwire.disarm();
    return sight;
  }

  private readUnasked(): void {
    if (this.isClosed) return;
    const reading = this.take(readTail(this.options.podsDir, this.options.names));
    const { progress = this.told.progress, fault } = reading;
    if (progress !== this.told.progress || !Bun.deepEquals(fault, this.told.fault)) this.tell(reading);
  }

  private take(sight: Sight): Reading {
    const reading = this.readings.take(sight, Boolean(this.pod.progressFile?.readByArgo), this.options.clock.now());
    this.confirmation.set(this.readings.dueAt);
    return reading;
  }

  private tell(reading: Reading): void {
    this.told = { ...this.told, ...reading };
    this.options.onReading(reading);
  }

  private stopWatchingContainers(): void {
    this.unwatchContainers?.();
    this.unwatchContainers = undefined;
  }
}
