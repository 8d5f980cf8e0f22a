import { expect, test } from "bun:test";
import { snapshotOf } from "../../../agent/engines/catalog.ts";
import { OWNERS, podObject, runs, template, waits } from "../rules/objects.ts";
import { ok, refusal } from "./fake-sinks.ts";
import { DEAD, liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();
const faultsIn = ({ lines }) => lines.filter(({ level }) => level === "error");

/** A dead pod that comes afterwards is still evicted. */
async function expectAtWork({ put, clock, calls }) {
  await put(podObject(DEAD, OWNERS.argo("another"), "z"));
  await clock.advanceAsync(10_000);
  expect(calls.filter(({ subresource, name }) => subresource === "eviction" && name === "pod-z-1")).toHaveLength(1);
}

test("an executor whose tag has a number too large for a version is of no known version", async () => {
  const node = await liveAgent(undefined, { hold: { enabled: true } });
  const wait = runs("wait", { image: `argoexec:v3.5.${"9".repeat(30)}`, ...template({ containerSet: {} }) });
  await node.put(podObject({ phase: "Running", containers: [wait, runs("main")] }));
  await expectAtWork(node);
  expect(node.calls.filter(({ body }) => body?.metadata.finalizers)).toHaveLength(1);
  expect(faultsIn(node)).toEqual([]);
});

test("a report that someone has edited on our task result is written over", async () => {
  const findings = [{ message: "", container: "c", reason: { toString: 1 } }];
  const metadata = {
    labels: { "stepwarden/workflow": "owner" },
    ownerReferences: [{ uid: "owner-uid" }],
    annotations: { "stepwarden/pod-a": JSON.stringify({ findings }) },
  };
  const node = await liveAgent(({ name, verb, body }) => {
    if (verb === "create" && body.metadata.ownerReferences?.[0].uid === "owner-uid") return refusal(409);
    return name === "owner-1-stepwarden" ? ok({ metadata }) : undefined;
  });
  await node.put(podObject(DEAD));
  await expectAtWork(node);
  expect(node.calls.find(({ verb }) => verb === "patch").body.message).toStartWith("InitContainerOOMKilled");
  expect(faultsIn(node)).toEqual([]);
});

test("a TaskRun that cannot be understood is logged once, ends no pod, and is read seldom", async () => {
  const taskRun = { metadata: { uid: "run" }, status: { podName: "other", conditions: [null] } };
  const node = await liveAgent(({ resource }) => (resource.plural === "taskruns" ? ok(taskRun) : undefined));
  await node.put(podObject({ containers: [runs("step-a")] }, { ...OWNERS.tekton("run"), annotations: {} }));
  await node.clock.advanceAsync(240_000);
  expect(node.calls.filter(({ verb }) => verb !== "list").length).toBeWithin(2, 15);
  expect(node.calls.filter(({ verb }) => verb === "create" || verb === "patch")).toEqual([]);
  expect(faultsIn(node)).toMatchObject([{ pod: "pod-a-1" }]);
  await expectAtWork(node);
});

test("a pod that cannot be understood is logged and passed over", async () => {
  const node = await liveAgent();
  await node.put(podObject({ ...DEAD, spec: { containers: null } }));
  await expectAtWork(node);
  expect(faultsIn(node)).toMatchObject([{ pod: "pod-a-1" }]);
});

test.each([
  ["user:hunter2@registry.test/app:1", "registry.test/app:1"],
  [`user:${"hunter2".repeat(99)}@registry.test/app:1`, "registry.test/app:1"],
  ["hunter2@registry.test/app@sha256:00", "registry.test/app@sha256:00"],
  ["user:hunter 2@registry.test/app:1", "registry.test/app:1"],
  ["registry.test:5000/app:1@sha512:00", "registry.test:5000/app:1@sha512:00"],
])("an image's name is kept, and a credential in it is not (%#)", (image, kept) => {
  const pod = snapshotOf(podObject({ containers: [waits("wait", "InvalidImageName", undefined, { image })] }));
  expect([pod.containers[0].image, pod.argo.executor.image]).toEqual([kept, kept]);
});
