import { expect, test } from "bun:test";
import { OWNERS, podObject, runs } from "../rules/objects.ts";
import { refusal } from "./fake-sinks.ts";
import { DEAD, liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();
const isEviction = ({ subresource }) => subresource === "eviction";
const deleting = (shape) => podObject({ ...shape, metadata: { deletionTimestamp: "2030-01-01T01:00:00Z" } });
const lastReport = ({ calls }) =>
  JSON.parse(calls.findLast(({ body }) => body?.message && !body.reason).body.metadata.annotations["stepwarden/pod-a"]);

async function unanswered(shape = DEAD, owner = undefined) {
  const node = await liveAgent((call) => (isEviction(call) || call.body?.spec ? refusal(504) : undefined));
  await node.put(podObject(shape, owner));
  await node.clock.advanceAsync(5400);
  expect(node.calls.filter((call) => isEviction(call) || call.body?.spec)).toHaveLength(1);
  return node;
}

test("an init OOM is on our task result, the pod and its owner within a second of the status", async () => {
  const node = await liveAgent();
  await node.put(podObject(DEAD));
  await node.clock.advanceAsync(999);
  const told = node.calls.filter(({ body }) => body?.message?.startsWith("InitContainerOOMKilled: init container"));
  const places = new Set(told.map(({ body, resource }) => body.involvedObject?.kind ?? resource.plural));
  expect(places).toEqual(new Set(["workflowtaskresults", "Pod", "Workflow"]));
});

test("a dead pod is reported, then evicted, and that is announced once", async () => {
  const node = await liveAgent();
  await node.put(podObject(DEAD));
  await node.clock.advanceAsync(6000);
  await node.remove(deleting(DEAD));
  await node.clock.advanceAsync(60_000);
  const before = node.calls.slice(0, node.calls.findIndex(isEviction));
  expect(before.some(({ body }) => body?.metadata.annotations?.["stepwarden/evicted-a"])).toBe(true);
  expect(node.events("acted")).toEqual([expect.stringContaining("(eviction 1 of 2)")]);
});

test.each([
  ["is being deleted", (node) => node.put(deleting(DEAD))],
  ["is gone", (node) => node.remove(podObject(DEAD))],
  ["is being deleted after a restart", (node) => node.restart(() => node.put(deleting(DEAD)))],
])("an eviction that got no answer is announced once the pod %s", async (_, show) => {
  const node = await unanswered();
  await show(node);
  await node.clock.advanceAsync(60_000);
  expect(node.events("acted")).toEqual([expect.stringContaining("evict the pod")]);
  expect(lastReport(node)).toMatchObject({ ended: "evict", decision: { verdict: "act" } });
});

test("a deadline that got no answer is announced once the pod shows it", async () => {
  const node = await unanswered(DEAD, OWNERS.labelled());
  await node.put(podObject({ ...DEAD, spec: { activeDeadlineSeconds: 1 } }, OWNERS.labelled()));
  await node.clock.advanceAsync(60_000);
  expect(node.events("acted")).toEqual([expect.stringContaining("fail the pod")]);
});

test("a pod that outlives an unanswered eviction, succeeds and is deleted is not said to be evicted", async () => {
  const node = await unanswered();
  await node.put(podObject({ phase: "Running", containers: [runs("main")] }));
  await node.clock.advanceAsync(60_000);
  await node.remove(deleting({ phase: "Succeeded", containers: [runs("main")] }));
  await node.clock.advanceAsync(60_000);
  expect(node.events("acted")).toEqual([]);
  expect(node.lines.filter(({ msg }) => msg === "ended the pod")).toEqual([]);
});

test("a pod is not evicted before our task result counts that, unless it cannot be written", async () => {
  let conflicts = 0;
  const node = await liveAgent(({ body }) =>
    body?.metadata.annotations?.["stepwarden/evicted-a"] && conflicts++ === 0 ? refusal(409) : undefined,
  );
  await node.put(podObject(DEAD));
  await node.clock.advanceAsync(30_000);
  const before = node.calls.slice(0, node.calls.findIndex(isEviction));
  expect(before.filter(({ body }) => body?.metadata.annotations?.["stepwarden/evicted-a"]).length).toBeGreaterThan(1);
  expect(node.calls.filter(isEviction)).toHaveLength(1);
});
