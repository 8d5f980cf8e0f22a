import type { LogEnding } from "../../../proto/history.ts";
import { plural } from "../../base/text.ts";
import { formatRoughly } from "../../base/units.ts";
import type { LogAnswer, RunLogs } from "../../cluster/logs/run-logs.ts";
import type { Terminal } from "./terminal.ts";

const ENDINGS: Record<LogEnding, string> = {
  failed: "failed",
  restarted: "failed and was restarted",
  "timed-out": "timed out",
  evicted: "evicted",
  deleted: "its pod was deleted",
  "node-shutdown": "its node shut down",
};

/** A heading for each log. The bar keeps a log's line from passing for a heading. */
export function* logsLines({ logs }: RunLogs, terminal: Terminal, nowMs: number): Iterable<string> {
  for (const [index, log] of logs.entries()) {
    if (index > 0) yield "";
    yield terminal.line(["bold", log.step ?? log.pod], ["dim", ` (${describe(log, nowMs)})`]);
    for (const [at, line] of log.lines.entries()) {
      if (at === log.errorLines) yield terminal.line(["dim", at > 0 ? "(lines left out)" : "(earlier lines left out)"]);
      yield terminal.line(["dim", "| "], line);
    }
    if (log.lines.length === 0) yield terminal.line(["dim", "(empty)"]);
    if (log.endLost) yield terminal.line(["yellow", "(its last lines were lost when the log was rotated)"]);
  }
}

function describe({ step, pod, container, restarts, ending, exitCode, keptAt }: LogAnswer, nowMs: number): string {
  const parts = [
    step && `pod ${pod}`,
    `container ${container}`,
    restarts > 0 && `after ${plural(restarts, "restart")}`,
    ending && ENDINGS[ending],
    exitCode !== undefined && `exit ${exitCode}`,
    keptAt ? `kept ${formatRoughly(Math.max(0, nowMs - Date.parse(keptAt)))} ago` : "live",
  ];
  return parts.filter(Boolean).join(", ");
}
