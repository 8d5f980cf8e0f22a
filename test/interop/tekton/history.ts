import { expect } from "bun:test";
import { type Json, ref } from "../../harness/api.ts";
import { cause } from "../../harness/explainer.ts";
import { listRecords, recordOf, startRecorder } from "../../harness/recorder.ts";
import type { Case } from "../case.ts";
import { step } from "./task-runs.ts";

const task = (name: string, script: string, more = {}) => ({
  name,
  taskSpec: { steps: [step("work", script)] },
  ...more,
});
const isDone = ({ status }: Json) => ["True", "False"].includes(status?.conditions?.[0].status);

/** Each run is deleted the moment that it ends, as a pruner would do. */
export const history: Case = {
  name: "history",
  wave: "faults",
  startsRecorder: true,
  agentOnly: true,
  async run(side) {
    const { cluster, namespace, api } = side;
    const recorder = await startRecorder(cluster, namespace);
    const play = async (kind: string, name: string, spec: object) => {
      const run = await api.create({ apiVersion: "tekton.dev/v1", ...ref(kind, name), spec });
      await api.waitFor(run, isDone);
      await api.delete(run);
      return (await recordOf(api, name)).answer;
    };
    try {
      const tasks = [task("fetch", "true"), task("load", "sleep 2; exit 3", { runAfter: ["fetch"], retries: 1 })];
      const volumes = [{ name: "token", secret: { secretName: "absent" } }];
      const mounts = { ...step("work", "true"), volumeMounts: [{ name: "token", mountPath: "/token" }] };
      const [failed, well, noPod, late] = await Promise.all([
        play("PipelineRun", "failed", { pipelineSpec: { tasks } }),
        play("TaskRun", "well", { taskSpec: task("well", "sleep 2").taskSpec }),
        play("PipelineRun", "no-pod", { pipelineRef: { name: "absent" } }),
        play("TaskRun", "late", { timeout: "20s", taskSpec: { volumes, steps: [mounts] } }),
      ]);
      const records = await listRecords(api);
      side.note(records.map(({ spec }) => `${spec.name} ${spec.reason ?? spec.verdict}`).join(", "));
      expect(records).toHaveLength(4);
      expect(failed).toMatchObject({
        cause: cause("ContainerFailed", "exited 3"),
        steps: [{ name: "load", attempt: 2, exitCode: 3, usage: { succeeded: false } }, { name: "fetch" }],
        history: [{ name: "load", attempt: 1 }],
      });
      expect(well).toMatchObject({ verdict: "succeeded", trouble: false });
      expect(noPod).toMatchObject({ cause: { class: "definition" }, steps: [] });
      expect(JSON.stringify(late.cause)).toContain("absent");
    } finally {
      await recorder.kill();
    }
  },
};
