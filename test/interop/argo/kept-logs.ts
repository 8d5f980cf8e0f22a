import { expect } from "bun:test";
import { ref } from "../../harness/api.ts";
import { recordOf } from "../../harness/recorder.ts";
import { listStepLogs, runOf, stepLogsOf } from "../../harness/step-logs.ts";
import { keptLogsCase } from "../kept-logs.ts";
import { IDLE, oneStep, shell, submit } from "./workflows.ts";

const AT_ONCE = {
  podGC: { strategy: "OnPodCompletion", deleteDelayDuration: "0s" },
  ttlStrategy: { secondsAfterCompletion: 0 },
  podMetadata: { annotations: { "stepwarden/keep-logs": "true" } },
};

export const keptLogs = keptLogsCase(async (side, explainer) => {
  const { api } = side;
  const sidecars = [{ name: "proxy", ...shell(IDLE) }];
  const loop = { name: "main", steps: [[{ name: "load", template: "work", withSequence: { count: "5" } }]] };
  const runs = {
    fails: oneStep({ container: shell("echo 'KeyError: id'; exit 3") }, AT_ONCE),
    well: oneStep({ container: shell("sleep 3"), sidecars }, AT_ONCE),
    late: oneStep({ container: shell(`echo working; ${IDLE}`), activeDeadlineSeconds: 40 }, AT_ONCE),
    fan: { entrypoint: "main", templates: [loop, { name: "work", container: shell("echo item; exit 4") }], ...AT_ONCE },
  };
  for (const [name, spec] of Object.entries(runs)) await submit(side, name, spec);
  for (const name of Object.keys(runs)) {
    await recordOf(api, name);
    await api.waitGone(ref("Workflow", name));
  }
  await Promise.all([stepLogsOf(api, "late"), stepLogsOf(api, "fan", 3)]);
  const logs = (await listStepLogs(api)).map((log) => `${runOf(log)} ${log.spec.container} ${log.spec.ending}`);
  side.note(logs.join(", "));
  expect(logs.filter((log) => /^(fails|fan|well)/.test(log))).toEqual([
    "fails main failed",
    ...Array(3).fill("fan main failed"),
  ]);
  await explainer.says("fails", { steps: [{ log: ["KeyError: id"], logKept: expect.any(String) }] });
  expect((await explainer.run("logs", "late", "--step=work")).stdout).toContain("| working");
  const fan = await explainer.run("logs", "fan", "--step=load");
  expect(fan.stdout.match(/^\| item$/gm)).toHaveLength(3);
  expect(fan.stderr).toContain("2 deleted pods have no kept log; only 3");
});
