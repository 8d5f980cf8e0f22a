import {
  CAUSE_LABEL,
  HISTORY_API_VERSION,
  HISTORY_VERSION,
  type LogSummary,
  POD_LABEL,
  RECORDER_LABEL,
  RUN_LABEL,
  type StepLog,
  TEMPLATE_LABEL,
} from "../../../proto/history.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { compressText } from "../../base/compress.ts";
import { hashText, toLabelValue, toObjectName } from "../../base/label-value.ts";
import type { KeptText } from "./kept-text.ts";

export type LogFacts = Omit<LogSummary, "version" | "pod" | "podUid" | "errorLines">;

/**
 * Logs of one run and cause get the same name on every node. The sender numbers the first few, so the API server's
 * refusal of a name that is taken is what bounds a fan-out. `recorder` is its Lease, as `NAMESPACE/NAME`.
 */
export function toStepLog(pod: PodSnapshot, facts: LogFacts, kept: KeptText, recorder: string): StepLog {
  const owner = pod.parent ?? pod.owner ?? pod;
  const run = pod.run ? { name: pod.run.name, uid: pod.run.engine } : owner;
  const { container, ending, exitCode } = facts;
  // Generated steps differ only in a number.
  const step = pod.names?.step.replace(/\d+/g, "");
  const cause = hashText(JSON.stringify([step, container, ending, exitCode, kept.exception]));
  const labels = {
    [RUN_LABEL]: toLabelValue(run.name),
    [TEMPLATE_LABEL]: toLabelValue(pod.names?.template ?? run.name),
    [CAUSE_LABEL]: cause,
    [POD_LABEL]: toLabelValue(pod.name),
    [RECORDER_LABEL]: hashText(recorder),
  };
  const { namespace } = pod;
  return {
    apiVersion: HISTORY_API_VERSION,
    kind: "StepLog",
    metadata: { name: toObjectName(run.name, JSON.stringify([run.name, run.uid, cause])), namespace, labels },
    spec: {
      ...{ version: HISTORY_VERSION, pod: pod.name, podUid: pod.uid, ...facts, errorLines: kept.errorLines },
      log: compressText(kept.text),
    },
  };
}
