import { readStepLog } from "../../agent/runs/kept-log.ts";
import { HISTORY_API_VERSION } from "../../proto/history.ts";
import type { Api, Json } from "./api.ts";
import { eventually, type WaitOptions } from "./wait.ts";

/** The namespace's StepLogs, each with its unpacked `text`. */
export async function listStepLogs(api: Api): Promise<Json[]> {
  const logs = await api.list({ apiVersion: HISTORY_API_VERSION, kind: "StepLog" });
  return logs.map((log) => ({ ...log, text: readStepLog(log)?.lines.join("\n") }));
}

export const runOf = ({ metadata }: Json): string => metadata.labels["history.stepwarden/run"];

/** Waits until the run has this many logs. */
export function stepLogsOf(api: Api, run: string, count = 1, options?: WaitOptions): Promise<Json[]> {
  const find = async () => {
    const logs = (await listStepLogs(api)).filter((log) => runOf(log) === run);
    return logs.length >= count && logs;
  };
  return eventually(find, { what: `${count} logs of ${run}`, ...options });
}
