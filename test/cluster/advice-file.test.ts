import { expect } from "bun:test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { clusterTest } from "../harness/index.ts";
import { images } from "../harness/workloads/images.ts";

const MANIFEST = `# The second container gets its sizes from the LimitRange.
apiVersion: batch/v1
kind: Job
metadata: {generateName: export-}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: dump
        image: ${images.busybox}
        command: [sh, -c, "dd if=/dev/zero bs=40M count=1 | (sleep 3; cat >/dev/null)"]
        resources:
          requests: {memory: "256Mi"} # a guess
          limits: {memory: 512Mi}
      - name: tell
        image: ${images.busybox}
        command: [sleep, "3"]
`;

clusterTest("a Job that usage --write has changed after five runs asks for less, and succeeds", async (t) => {
  const limits = [{ type: "Container", default: { memory: "256Mi" }, defaultRequest: { memory: "128Mi" } }];
  await t.api.create({ apiVersion: "v1", kind: "LimitRange", metadata: { name: "range" }, spec: { limits } });
  await t.startAgent();
  const file = join(t.cluster.dir, `${t.namespace}.yaml`);
  writeFileSync(file, MANIFEST);
  const run = async () => {
    const pod = await t.podOf(await t.api.create(parse(readFileSync(file, "utf8"))));
    await t.usageOf(pod, "dump");
    return t.waitForPhase(pod, "Succeeded");
  };
  const write = async () => (await t.cli(["usage", "-n", t.namespace, "-f", file, "--write"])).stderr;
  await Promise.all(Array.from({ length: 5 }, run));
  expect(await write()).toMatch(/^stepwarden: changed \d values in 1 file\n$/);
  const text = readFileSync(file, "utf8");
  expect(text).toMatch(/requests: \{memory: "\d+Mi"(, cpu: "\d+m?")?\} # a guess\n/);
  expect(await write()).toBe("stepwarden: nothing to change\n");

  const [dump, tell] = (await run()).spec.containers.map(({ resources }) => resources);
  expect([dump.limits, tell.limits]).toEqual([{ memory: "512Mi" }, { memory: "256Mi" }]);
  expect(Number.parseInt(dump.requests.memory, 10)).toBeWithin(48, 128);
  expect(Number.parseInt(tell.requests.memory, 10)).toBeWithin(32, 128);
});
