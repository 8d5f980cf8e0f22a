import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { Alarm } from "../../../base/clock.ts";
import { namesOf } from "../volumes/volume-file.ts";
import { ProgressFile, type ProgressFileOptions } from "./progress-file.ts";
import type { ProgressSample } from "./sampler.ts";

const POLL_MS = 250;

export interface ProgressFilesOptions extends Pick<ProgressFileOptions, "cgroups" | "clock" | "crashesExecutor"> {
  kubeletDir: string;
  /** The file may have changed. This is not called again for the pod until `read`. */
  onChange(uid: string): void;
  /** Called for each `read`. Also called unasked, if the value could be lost or a fault has been confirmed. */
  onSample(uid: string, sample: ProgressSample): void;
  onDegraded(problem: string | undefined): void;
}

/** The progress files of a node's pods. Those that inotify cannot cover share one timer. */
export class ProgressFiles {
  private readonly files = new Map<string, ProgressFile>();
  private readonly polled = new Set<ProgressFile>();
  private readonly problems = new Map<ProgressFile, string>();
  private readonly alarm: Alarm;
  private problem: string | undefined;

  constructor(private readonly options: ProgressFilesOptions) {
    this.alarm = new Alarm(options.clock, () => {
      for (const file of [...this.polled]) file.poll();
      this.schedule();
    });
  }

  follow(pod: PodSnapshot): void {
    if (!Bun.deepEquals(pod.progressFile, this.files.get(pod.uid)?.place)) this.drop(pod.uid);
    if (!pod.progressFile) return;
    const { kubeletDir, onChange, onSample } = this.options;
    const { uid } = pod;
    const file: ProgressFile =
      this.files.get(uid) ??
      new ProgressFile(pod, {
        ...this.options,
        podsDir: `${kubeletDir}/pods`,
        names: namesOf(uid, pod.progressFile),
        onChange: () => onChange(uid),
        onSample: (sample) => onSample(uid, sample),
        onState: () => this.note(file),
      });
    this.files.set(uid, file);
    file.update(pod);
  }

  read(uid: string): void {
    const file = this.files.get(uid);
    if (file) file.read();
    else this.options.onSample(uid, { fault: null });
  }

  isUnchanged(uid: string): boolean {
    return this.files.get(uid)?.isUnchanged ?? false;
  }

  drop(uid: string): void {
    this.files.get(uid)?.close();
    this.files.delete(uid);
  }

  stop(): void {
    for (const uid of this.files.keys()) this.drop(uid);
  }

  private note(file: ProgressFile): void {
    if (file.needsPolling) this.polled.add(file);
    else this.polled.delete(file);
    this.schedule();

    if (file.problem) this.problems.set(file, file.problem);
    else this.problems.delete(file);
    const [problem] = this.problems.values();
    if (problem === this.problem) return;
    this.problem = problem;
    this.options.onDegraded(problem);
  }

  private schedule(): void {
    if (this.polled.size === 0) this.alarm.set(Infinity);
    else this.alarm.by(this.options.clock.now() + POLL_MS);
  }
}
