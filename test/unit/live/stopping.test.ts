import { expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ended, podObject, runs } from "../rules/objects.ts";
import { ok } from "./fake-sinks.ts";
import { liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();

test("an agent that stops first sends the last progress of a pod that has just gone", async () => {
  const metadata = {
    uid: "r",
    labels: { "workflows.argoproj.io/workflow": "owner" },
    ownerReferences: [{ uid: "owner-uid" }],
  };
  const node = await liveAgent(({ name }) => (name === "owner-1" ? ok({ metadata }) : undefined));
  const volume = join(node.dir, "pods/a/volumes/kubernetes.io~empty-dir/work");
  const mounts = { volumeMounts: [{ name: "work", mountPath: "/work" }] };
  const shape = {
    annotations: { "stepwarden/progress-file": "/work/progress" },
    spec: { volumes: [{ name: "work", emptyDir: {} }] },
  };
  mkdirSync(volume, { recursive: true });
  writeFileSync(join(volume, "progress"), "1/2\n");
  await node.put(podObject({ ...shape, phase: "Running", containers: [runs("main", mounts)] }));
  writeFileSync(join(volume, "progress"), "2/2\n");
  await node.remove(podObject({ ...shape, phase: "Succeeded", containers: [ended("main", 0, "Completed", mounts)] }));
  await node.agent().drain();
  expect(node.calls.flatMap(({ body }) => body?.progress ?? [])).toEqual(["1/2", "2/2"]);
});
