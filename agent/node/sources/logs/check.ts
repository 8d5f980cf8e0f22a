import { readdirSync } from "node:fs";
import type { Config } from "../../../../proto/config.ts";
import { type Check, ok, warning } from "../../../base/check.ts";
import { briefOf } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";
import { holdsAnywhere } from "../../../model/policy.ts";
import type { CheckContext } from "../source.ts";
import { DEFAULT_POD_LOGS_DIR } from "./paths.ts";

const NAME = "logs";
const LOST = "kept logs, progress from a log, and a log's signs of life";
const MEND = "set the chart's podLogsDir, or --pod-logs-dir, to the kubelet's podLogsDir";
const SETTINGS: Record<string, (config: Config) => boolean> = {
  "history.logs": ({ history }) => history.enabled && history.logs,
  "progress.fromLogs": ({ progress }) => progress.enabled && progress.fromLogs,
};

export function checkPodLogs({ config, podLogsDir: dir = DEFAULT_POD_LOGS_DIR, uids }: CheckContext): Check[] {
  const setting = Object.entries(SETTINGS).find(([, isOn]) => holdsAnywhere(config, isOn))?.[0];
  if (!config.readPodLogs)
    return setting
      ? [warning(NAME, `${setting} is on, but pods' logs are not read`, LOST, "set the chart's mountPodLogs")]
      : [ok(NAME, `pods' logs are not read, as configured, so the agent does without ${LOST}`)];
  try {
    const names = readdirSync(dir);
    return uids.length === 0 || uids.some((uid) => names.some((name) => name.endsWith(uid)))
      ? [ok(NAME, `${dir} holds the logs of ${plural(names.length, "pod")}`)]
      : [warning(NAME, `${dir} has none of this node's pods`, LOST, MEND)];
  } catch (error) {
    return [warning(NAME, `${dir} cannot be read (${briefOf(error)})`, LOST, MEND)];
  }
}
