import { expect } from "bun:test";
import { join } from "node:path";
import { clusterTest, ref } from "../harness/index.ts";
import { startReceiver } from "../harness/receiver.ts";
import { recordOf, startRecorder } from "../harness/recorder.ts";

clusterTest("a failure is sent within 10 s beside a dead receiver, and one that a retry cures is not", async (t) => {
  const pki = (name) => join(t.cluster.dir, "pki", name);
  const receiver = await startReceiver(t.node, [pki("api.crt"), pki("api.key")]);
  t.defer(receiver.stop);
  const ca = await Bun.file(pki("ca.crt")).text();
  for (const name of ["dead", "live"])
    await t.api.create({
      apiVersion: "v1",
      ...ref("Secret", name),
      stringData: { url: `${receiver.url}/${name}`, "ca.crt": ca },
    });
  const notify = [{ secret: "dead" }, { secret: "live" }, { url: `${receiver.url}/untrusted` }].map((webhook) => ({
    webhook,
  }));
  const recorder = await startRecorder(t.cluster, t.namespace, { notify });
  t.defer(() => recorder.kill("SIGKILL"));
  const once = "[ -e /scratch/tried ] || { touch /scratch/tried; exit 1; }";
  const [job] = await Promise.all([
    t.job({ name: "load", script: "echo hunter2 | tee /dev/termination-log; exit 3" }),
    t.job({ name: "flaky", script: once, spec: { restartPolicy: "OnFailure" }, job: { backoffLimit: 3 } }),
  ]);
  const message = await receiver.next("/live", ({ name }) => name === "load");
  const { status } = await t.api.get(job);
  const failed = status.conditions.find(({ type }) => type === "Failed");
  expect(message.atMs - Date.parse(failed.lastTransitionTime)).toBeLessThan(10_000);
  expect(message).toMatchObject({
    ...{ event: "failed", kind: "Job", step: "load", command: `stepwarden explain job/load -n ${t.namespace}` },
    cause: { reason: "ContainerFailed", summary: 'container "main" exited 3.' },
  });
  await receiver.next("/dead", ({ id }) => id === message.id);
  expect((await recordOf(t.api, "flaky")).spec.verdict).toBe("succeeded");
  expect(receiver.at("/live")).toHaveLength(1);
  expect(receiver.at("/untrusted")).toEqual([]);
  expect(recorder.logs("a notification cannot be sent yet")[0]).toMatchObject({
    receiver: "notify.2",
    detail: expect.stringMatching(/CERT|SIGNATURE/),
  });
  expect(JSON.stringify(message)).not.toContain("hunter2");
});
