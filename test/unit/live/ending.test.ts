import { expect, test } from "bun:test";
import { OWNERS, podObject, runs, template, waits } from "../rules/objects.ts";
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

async function failed(shape = DEAD, owner = OWNERS.labelled()) {
  const node = await liveAgent(undefined, { limits: { evictionsPerStep: 0 } });
  await node.put(podObject(shape, owner));
  await node.clock.advanceAsync(6000);
  return { node, annotations: node.calls.find(({ body }) => body?.spec).body.metadata.annotations };
}

test("a failed pod gets its cause with its deadline, until the message need no longer be kept", async () => {
  const { node, annotations } = await failed();
  expect(annotations).toEqual({ "stepwarden/cause-a": expect.stringMatching(/^InitContainerOOMKilled: /) });
  const removals = () => node.calls.filter(({ body }) => body?.metadata?.annotations?.["stepwarden/cause-a"] === null);
  await node.put(podObject({ ...DEAD, phase: "Failed", annotations }, OWNERS.labelled()));
  await node.clock.advanceAsync(110_000);
  expect(removals()).toHaveLength(0);
  await node.clock.advanceAsync(600_000);
  expect(removals()).toHaveLength(1);
});

test("a pod is failed without the annotation where admission denies that", async () => {
  const node = await liveAgent(({ body }) => (body?.spec && body.metadata.annotations ? refusal(403) : undefined));
  await node.put(podObject(DEAD, OWNERS.labelled()));
  await node.clock.advanceAsync(60_000);
  expect(node.lines.filter(({ msg }) => msg === "ended the pod")).toHaveLength(1);
});

test("a pod with no room for another annotation is failed without one", async () => {
  const { annotations } = await failed({ ...DEAD, annotations: { full: "x".repeat(256 * 1024 - 50) } });
  expect(annotations).toBeUndefined();
});

test.each([
  ["v3.5.1", false],
  ["v3.7.2", true],
])(
  "under Argo %s, whose early versions drop a cause that comes too soon, the pod is annotated: %p",
  async (tag, is) => {
    const wait = waits("wait", "PodInitializing", undefined, { image: `argoexec:${tag}` });
    const main = waits("main", "PodInitializing", undefined, template({}));
    const { annotations } = await failed({ ...DEAD, containers: [wait, main] }, OWNERS.argo("wf"));
    expect(annotations !== undefined).toBe(is);
  },
);
