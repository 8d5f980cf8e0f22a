import { expect } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { ref } from "../../harness/api.ts";
import { cause } from "../../harness/explainer.ts";
import { listRecords, recordOf, startRecorder } from "../../harness/recorder.ts";
import type { Case, Side } from "../case.ts";
import { nodesOf, oneStep, shell, submit } from "./workflows.ts";

const SECRET = "hunter2-secret";
const podGC = { strategy: "OnPodCompletion" };
const AT_ONCE = { podGC, ttlStrategy: { secondsAfterCompletion: 0 } };

/** Without the `argo` command, this does what it does to a workflow of steps whose last one has failed. */
async function retry({ cluster, release, namespace, api }: Side, name: string) {
  const argo = join(release.dir, "argo");
  if (existsSync(argo)) return cluster.node.run([argo, "retry", name, `--namespace=${namespace}`]);
  const workflow = await api.get(ref("Workflow", name));
  const failed = nodesOf(workflow).filter(({ phase }) => phase === "Failed");
  const [step] = failed.filter(({ type }) => type === "Pod");
  const reset = ({ children }) => ({
    phase: "Running",
    message: null,
    finishedAt: null,
    children: children.filter((id) => id !== step.id),
  });
  const nodes = Object.fromEntries(failed.map((node) => [node.id, node === step ? null : reset(node)]));
  const query = { labelSelector: `workflows.argoproj.io/workflow=${name}`, fieldSelector: "status.phase=Failed" };
  for (const pod of await api.list("Pod", query)) await api.delete(pod).then(() => api.waitGone(pod));
  const startedAt = new Date().toISOString().replace(/\.\d+/, "");
  return api.patch(workflow, {
    metadata: { labels: { "workflows.argoproj.io/completed": null, "workflows.argoproj.io/phase": "Running" } },
    status: { phase: "Running", message: null, startedAt, finishedAt: null, conditions: null, nodes },
  });
}

export const history: Case = {
  name: "history",
  wave: "faults",
  startsRecorder: true,
  agentOnly: true,
  async run(side) {
    const { cluster, namespace, api } = side;
    const recorder = await startRecorder(cluster, namespace);
    try {
      const work = { name: "work", container: shell("sleep 2; exit 3") };
      const twoSteps = (first, second) => ({
        entrypoint: "main",
        templates: [{ name: "main", steps: [[first], [second]] }, { name: "well", container: shell("true") }, work],
      });
      const fetch = { name: "fetch", template: "well" };
      const looped = { name: "load", template: "work", withItems: [SECRET] };
      const when = { name: "load", template: "work", when: "{{workflow.parameters.password}} ==" };
      const password = { arguments: { parameters: [{ name: "password", value: SECRET }] } };
      await submit(side, "gone", { ...twoSteps(fetch, looped), ...AT_ONCE });
      await submit(side, "well", oneStep({ container: shell("sleep 2") }, AT_ONCE));
      await submit(side, "no-pod", { entrypoint: "absent", templates: [work], ...AT_ONCE });
      await submit(side, "bad-when", { ...twoSteps(fetch, when), ...password, ...AT_ONCE });
      await submit(side, "retried", twoSteps(fetch, { name: "load", template: "work" }));
      const first = await recordOf(api, "retried");
      await retry(side, "retried");
      const second = await recordOf(api, "retried", 2);
      for (const name of ["gone", "well", "no-pod", "bad-when"]) {
        await recordOf(api, name);
        await api.waitGone(ref("Workflow", name));
      }

      const records = await listRecords(api);
      const lag = Math.max(
        ...records.map(({ metadata, spec }) => Date.parse(metadata.creationTimestamp) - Date.parse(spec.finishedAt)),
      );
      side.note(
        `${records.map(({ spec }) => `${spec.name} ${spec.reason ?? spec.verdict}`).join(", ")}; at most ${lag / 1000} s after the end`,
      );
      expect(recorder.logs("run")).toHaveLength(6);
      expect(JSON.stringify([records, recorder.lines])).not.toContain(SECRET);
      const load = { exitCode: 3, pod: { node: expect.any(String) }, usage: { succeeded: false } };
      const failed = {
        verdict: "failed",
        cause: cause("ContainerFailed", "exited 3"),
        steps: [load, { verdict: "succeeded" }],
      };
      for (const { answer } of [await recordOf(api, "gone"), first, second]) expect(answer).toMatchObject(failed);
      expect(second.answer.steps[0].pod.uid).not.toBe(first.answer.steps[0].pod.uid);
      expect(second.answer.steps[1].pod).toEqual(first.answer.steps[1].pod);
      expect((await recordOf(api, "well")).answer).toMatchObject({
        verdict: "succeeded",
        steps: [{ usage: { succeeded: true } }],
      });
      expect((await recordOf(api, "no-pod")).answer).toMatchObject({ cause: { class: "definition" }, steps: [] });
    } finally {
      await recorder.kill();
    }
  },
};
