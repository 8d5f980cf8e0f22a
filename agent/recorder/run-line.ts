import type { RunLine } from "../../proto/history.ts";
import type { FinishedRun } from "./store/history-store.ts";

export function toRunLine({ record: { metadata, spec }, answer, newSteps }: FinishedRun): RunLine {
  const { version, kind, name, uid, template, schedule, verdict, trouble, reason, summary, step } = spec;
  const measured = newSteps.flatMap(({ usage }) => usage?.pod.cpuSeconds ?? []);
  return {
    ...{ version, namespace: metadata.namespace, kind, name, uid, template, schedule, verdict, trouble },
    ...{ reason, class: spec.class, summary, step },
    ...{ startedAt: spec.startedAt, finishedAt: spec.finishedAt, seconds: spec.seconds },
    steps: answer.steps.length,
    failedSteps: answer.steps.filter((each) => each.verdict === "failed").length,
    cpuSeconds: measured.length > 0 ? Number(measured.reduce((sum, each) => sum + each).toFixed(3)) : undefined,
    record: metadata.name,
  };
}
