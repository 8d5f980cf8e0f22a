import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { Alarm, SECOND } from "../../../base/clock.ts";
import type { SourceContext } from "../source.ts";
import { type CounterReader, countersOf } from "../usage/counters.ts";
import { type LogSample, ProgressLog } from "./progress-log.ts";

export interface LogListener {
  /** The log has grown. This is not called again for the pod until `read`. */
  onChange(uid: string): void;
  onSample(uid: string, sample: LogSample): void;
}

interface FollowedLog {
  pod: PodSnapshot;
  log: ProgressLog;
  isUnread: boolean;
}

/**
 * The logs that a node's progress is read from. An inotify watch would wake the agent at each line, so one timer asks
 * for their sizes. It announces no more of them than the node may write values, however many have grown.
 */
export class ProgressLogs {
  /** The one that has waited longest to be announced comes first. */
  private readonly followed = new Map<string, FollowedLog>();
  private readonly alarm: Alarm;
  private readonly counters: CounterReader;
  private problem: string | undefined;

  constructor(
    private readonly context: SourceContext,
    private readonly listener: LogListener,
  ) {
    this.counters = countersOf(context.cgroups);
    this.alarm = new Alarm(context.sinks.clock, () => this.poll());
  }

  follow(pod: PodSnapshot): void {
    const { uid } = pod;
    const followed = this.followed.get(uid) ?? { pod, log: this.open(pod), isUnread: false };
    this.followed.set(uid, Object.assign(followed, { pod }));
    if (followed.log.update(pod)) this.read(uid);
    if (followed.log.isAtWork) this.schedule();
  }

  read(uid: string): void {
    const followed = this.followed.get(uid);
    if (!followed) return;
    followed.isUnread = false;
    const sample = followed.log.read();
    this.listener.onSample(uid, { ...sample, hasChanged: this.mayHaveDrawn(followed) || sample.hasChanged });
  }

  drop(uid: string): void {
    this.followed.delete(uid);
  }

  stop(): void {
    this.followed.clear();
    this.alarm.set(Infinity);
  }

  private open(pod: PodSnapshot): ProgressLog {
    const { cgroups, podLogsDir } = this.context;
    return new ProgressLog(pod, podLogsDir, () => {
      const folder = cgroups.podFolder(pod.uid);
      return folder === undefined ? undefined : this.counters.cpuMs(folder);
    });
  }

  private mayHaveDrawn({ pod, log }: FollowedLog): boolean {
    return pod.stallAfterMs !== undefined && log.mayHaveDrawn();
  }

  private poll(): void {
    const { intervalMs, writesPerSecond } = this.context.config.progress;
    let turns = (intervalMs / SECOND) * writesPerSecond;
    let problem: string | undefined;
    const atWork = [...this.followed.values()].filter(({ log }) => log.isAtWork);
    if (atWork.length > 0) this.schedule();
    for (const followed of atWork) {
      const { log } = followed;
      const { uid } = followed.pod;
      problem ??= log.problem;
      if (followed.isUnread || turns <= 0) continue;
      if (log.hasNewLines) {
        turns -= 1;
        followed.isUnread = true;
        this.followed.delete(uid);
        this.followed.set(uid, followed);
        this.listener.onChange(uid);
      } else if (this.mayHaveDrawn(followed)) this.listener.onSample(uid, { hasChanged: true });
    }
    if (problem !== this.problem) this.context.onDegraded("progress-logs", problem);
    this.problem = problem;
  }

  private schedule(): void {
    const { sinks, config } = this.context;
    this.alarm.by(sinks.clock.now() + config.progress.intervalMs);
  }
}
