import { expect } from "bun:test";
import { ref } from "../../harness/api.ts";
import { recordOf } from "../../harness/recorder.ts";
import { listStepLogs, runOf, stepLogsOf } from "../../harness/step-logs.ts";
import { eventually } from "../../harness/wait.ts";
import { keptLogsCase } from "../kept-logs.ts";
import { step } from "./task-runs.ts";

export const keptLogs = keptLogsCase(async (side, explainer) => {
  const { api } = side;
  const annotations = { "stepwarden/keep-logs": "true" };
  const start = (name: string, script: string, more = {}) => {
    const steps = [step("fetch", "echo fetched"), step("load", script), step("report", "echo reported")];
    return api.create({ kind: "TaskRun", metadata: { name, annotations }, spec: { taskSpec: { steps }, ...more } });
  };
  await start("late", "echo loading; sleep 9000", { timeout: "45s" });
  await start("fails", "echo 'KeyError: id'; exit 3");
  await start("well", "true");
  for (const name of ["late", "fails", "well"]) await recordOf(api, name);
  await api.waitGone(ref("Pod", "late-pod"));
  await stepLogsOf(api, "late");
  await explainer.says("late", { cause: { reason: "TimedOut" }, steps: [{ log: ["loading"] }] });
  for (const name of ["late", "fails", "well"]) await api.delete(ref("TaskRun", name));
  await eventually(async () => (await api.list("Pod")).length === 0, { what: "the pods to go" });
  const logs = (await listStepLogs(api)).map((log) => `${runOf(log)} ${log.spec.container} ${log.spec.ending}`);
  side.note(logs.join(", "));
  expect(logs).toEqual(["fails step-load failed", "late step-load deleted"]);
  expect((await explainer.run("logs", "late")).stdout).toContain("| loading");
  await explainer.says("fails", { steps: [{ log: ["KeyError: id"] }] });
});
