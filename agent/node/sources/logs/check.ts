import { readdirSync } from "node:fs";
import { type Check, ok, warning } from "../../../base/check.ts";
import { briefOf } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";
import { holdsAnywhere } from "../../../model/policy.ts";
import type { CheckContext } from "../source.ts";
import { DEFAULT_POD_LOGS_DIR } from "./paths.ts";

const NAME = "logs";
const LOST = "the logs of failed steps";
const MEND = "set the chart's podLogsDir, or --pod-logs-dir, to the kubelet's podLogsDir";

export function checkPodLogs({ config, podLogsDir: dir = DEFAULT_POD_LOGS_DIR, uids }: CheckContext): Check[] {
  if (!holdsAnywhere(config, ({ history }) => history.logs)) return [];
  if (!config.readPodLogs)
    return [warning(NAME, "history.logs is on, but pods' logs are not read", LOST, "set the chart's mountPodLogs")];
  try {
    const names = readdirSync(dir);
    return uids.length === 0 || uids.some((uid) => names.some((name) => name.endsWith(uid)))
      ? [ok(NAME, `${dir} holds the logs of ${plural(names.length, "pod")}`)]
      : [warning(NAME, `${dir} has none of this node's pods`, LOST, MEND)];
  } catch (error) {
    return [warning(NAME, `${dir} cannot be read (${briefOf(error)})`, LOST, MEND)];
  }
}
