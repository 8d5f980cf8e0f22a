import type { Checkpoint, Entry, Stamp, Start } from "../../../proto/journal.ts";
import { doubling } from "../../base/backoff.ts";
import { Alarm, type Clock, SECOND } from "../../base/clock.ts";
import { briefOf, codeOf } from "../../base/errors.ts";
import { CheckpointBuilder } from "./checkpoint-builder.ts";
import { encodeFrame } from "./frame.ts";
import { Lane } from "./lane.ts";
import { LaneRouter } from "./lane-router.ts";
import { restore } from "./restore.ts";
import { journalDir } from "./segments.ts";

export interface JournalOptions {
  stateDir: string;
  clock: Clock;
  start: Omit<Start, "kind" | "memory">;
  /** Called when the journal cannot be written, and with nothing once it can again. */
  onDegraded(problem: string | undefined): void;
}

const ROUTINE_DELAY_MS = SECOND;
const FAULTS: Record<string, string> = {
  ENOSPC: "the disk is full",
  EDQUOT: "the disk quota is spent",
  EROFS: "the disk is read-only",
  EACCES: "permission is denied",
};

/** Records the node's observations and conclusions on disk. It never throws a disk error. */
export class Journal {
  /** What the last run knew, with `ends` on this run's clock. */
  readonly restored: Checkpoint;
  private readonly dir: string;
  private readonly checkpoints: CheckpointBuilder;
  private readonly router: LaneRouter;
  private readonly notable: Lane;
  private readonly routine: Lane;
  private readonly alarm: Alarm;
  private stamp: Stamp;
  private problem: string | undefined;
  private failures = 0;
  private isWriteQueued = false;
  private isClosed = false;

  constructor(private readonly options: JournalOptions) {
    const { clock, start } = options;
    const dir = journalDir(options.stateDir);
    const { memory, lastRun } = restore(dir, clock);
    this.dir = dir;
    this.restored = memory;
    this.checkpoints = new CheckpointBuilder(memory, "start");
    this.router = new LaneRouter(memory);
    this.alarm = new Alarm(clock, () => this.write());
    this.stamp = { run: Math.max(lastRun + 1, clock.wall()), seq: -1, at: 0, time: 0 };
    const maxBytes = start.config.journal.maxBytes / 2;
    this.notable = new Lane({ dir, name: "notable", maxBytes, opening: () => this.opening("troubled") });
    // Healthy pods' snapshots are many, so only every fourth file starts with them. A lane has at least eight.
    const opening = (segment: number): Buffer[] => this.opening(segment % 4 === 0 ? "healthy" : undefined);
    this.routine = new Lane({ dir, name: "routine", maxBytes, opening });
    this.append({ kind: "start", ...start, memory }, clock.now());
  }

  /** `at` is the time that the rules saw. */
  append(entry: Entry, at: number): void {
    if (this.isClosed) return;
    const { clock } = this.options;
    this.stamp = { run: this.stamp.run, seq: this.stamp.seq + 1, at, time: clock.wall() };
    const { notable, routine } = this.router.route(entry, encodeFrame({ ...this.stamp, ...entry }), at);
    this.checkpoints.apply(entry, at);
    for (const frame of notable) this.notable.add(frame);
    if (routine) this.routine.add(routine);
    if (this.failures > 0) return;
    if (this.notable.needsFlush || this.routine.needsFlush) this.write();
    else if (notable.length > 0) this.writeSoon();
    else this.alarm.by(clock.now() + ROUTINE_DELAY_MS);
  }

  /** Writes and syncs, so that the evidence survives a power cut. */
  flush(): void {
    if (!this.isClosed) this.write(true);
  }

  close(): void {
    this.append({ kind: "stop" }, this.options.clock.now());
    this.flush();
    this.isClosed = true;
    this.alarm.set(Infinity);
  }

  private writeSoon(): void {
    if (this.isWriteQueued) return;
    this.isWriteQueued = true;
    queueMicrotask(() => {
      if (this.isWriteQueued) this.write();
    });
  }

  private write(sync: boolean = false): void {
    const now = this.options.clock.now();
    this.isWriteQueued = false;
    this.router.forgetGone(now);
    let problem: string | undefined;
    try {
      this.writeNotable();
      if (sync) this.notable.sync();
      this.routine.write();
    } catch (error) {
      const cause = FAULTS[codeOf(error) ?? ""] ?? briefOf(error);
      problem = `the journal in ${this.dir} cannot be written (${cause}), so history and budgets may not outlast a restart`;
    }
    this.failures = problem ? this.failures + 1 : 0;
    this.alarm.set(problem ? now + doubling(this.failures, SECOND, 10 * SECOND) : Infinity);
    if (problem === this.problem) return;
    this.problem = problem;
    this.options.onDegraded(problem);
  }

  /** On a full disk, routine history makes way for findings. */
  private writeNotable(): void {
    try {
      this.notable.write();
    } catch (error) {
      if (codeOf(error) !== "ENOSPC" || !this.routine.dropOldest()) throw error;
      this.notable.write();
    }
  }

  private opening(pods: "troubled" | "healthy" | undefined): Buffer[] {
    const checkpoint = encodeFrame({
      ...this.stamp,
      kind: "checkpoint",
      ...this.options.start,
      memory: this.checkpoints.current,
    });
    return [checkpoint, ...(pods ? this.router.latestFrames(pods) : [])];
  }
}
