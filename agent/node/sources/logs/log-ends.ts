import type { LogEnd } from "../../../../proto/log-end.ts";
import { sleep } from "../../../base/clock.ts";
import { readLogEnd } from "../../../model/log/log-end.ts";
import { listFailedByThemselves } from "../../../model/pod.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { SourceContext } from "../source.ts";
import { LogFile } from "./log-file.ts";
import { containerLogsDir } from "./paths.ts";

/** A complaint counts only near the end, but a long stack trace may follow it. */
const MOST_LINES = 1000;

/** Reads what failed containers' logs end on. No text of a log leaves it. */
export class LogEndReader {
  private turn: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: Pick<SourceContext, "podLogsDir" | "sinks">) {}

  /** By container. The files go with the pod, so all are opened at once, and then read in turn to delay no raise. */
  async read({ pod, engine }: PodState): Promise<Map<string, LogEnd>> {
    const { podLogsDir, sinks } = this.context;
    const ends = new Map<string, LogEnd>();
    for (const { name, restarts = 0, folders } of listFailedByThemselves(pod)) {
      const file = new LogFile(containerLogsDir(podLogsDir, pod, name), restarts);
      if (!file.refresh()) continue;
      this.turn = this.turn
        .then(() => sleep(sinks.clock, 0))
        .then(() => {
          const { lines, endLost } = file.read();
          if (!endLost) ends.set(name, readLogEnd(lines.slice(-MOST_LINES), folders, engine));
        })
        .catch((error) => sinks.onFault(error, pod))
        .finally(() => file.close());
    }
    await this.turn;
    return ends;
  }
}
