import { expect, test } from "bun:test";
import { MINUTE } from "../../../agent/base/clock.ts";
import { MemoryRaiser } from "../../../agent/node/actions/memory-raiser.ts";
import { podObject, runs } from "../rules/objects.ts";
import { pod, running, working } from "../rules/snapshots.ts";
import { ok, refusal } from "./fake-sinks.ts";
import { liveAgents } from "./live-agent.ts";

const MiB = 2 ** 20;
const step = (limit) => pod("a", working(running("main", "main", { memoryLimit: `${limit}Mi` })));
const QUOTA = { ...refusal(403), message: "exceeded quota: team" };

/** A pod that the watch shows at 256Mi. `server.limit` is what the API server has. */
function raiser() {
  const state = { pod: step(256), facts: {} };
  const server = { limit: 256, reply: ok({}), conflicts: 0, patches: [], journalled: [] };
  const send = async ({ verb, body }) => {
    if (verb === "get") return ok({ metadata: { resourceVersion: "7" } });
    server.patches.push([body.spec.containers[0].resources.limits.memory, body.metadata.resourceVersion]);
    return server.conflicts-- > 0 ? refusal(409) : server.reply;
  };
  const subject = new MemoryRaiser({
    api: { send },
    lender: { offer: async (_, { toBytes }) => ({ toBytes, settle() {} }) },
    sinks: { log: { write() {} }, metrics: { resizes: { inc() {} } }, onFault: (error) => expect.unreachable(error) },
    journal: {
      flush: () =>
        server.journalled.push([state.facts.resizes.value.main.declared.limitBytes / MiB, server.patches.length]),
    },
    snapshotOf: () => step(server.limit),
    observe: ({ value }) => Object.assign(state.facts, { resizes: { value } }),
  });
  const raise = async (to, reply = ok({}), more = {}) => {
    server.reply = reply;
    subject.carryOut(state, { verdict: "resize", container: "main", fromBytes: 256 * MiB, toBytes: to * MiB, ...more });
    await subject.settled();
    return state.facts.resizes.value.main;
  };
  return { state, server, raise };
}

test("the declared limit is in the journal before the first request is sent", async () => {
  const { server, raise } = raiser();
  await raise(512);
  expect([server.journalled, server.patches]).toEqual([[[256, 0]], [["512Mi", undefined]]]);
});

test.each([
  ["went through, so a smaller one is not sent", 600, []],
  ["was lost, so the next is sent for that very pod", 256, [["512Mi", "7"]]],
])("a request with no answer %s", async (_, limit, patches) => {
  const { server, raise } = raiser();
  expect(await raise(600, refusal(0))).toMatchObject({ answer: "unsure", failures: 1 });
  server.limit = limit;
  await raise(512);
  expect(server.patches.slice(1)).toEqual(patches);
});

test.each([
  [1, "taken", 2],
  [Infinity, "unsure", 4],
])("a request that meets %d other writes to the pod is %s, after %d tries", async (conflicts, answer, tries) => {
  const { server, raise } = raiser();
  await raise(600, refusal(0));
  Object.assign(server, { conflicts, patches: [] });
  expect([(await raise(512)).answer, server.patches.length]).toEqual([answer, tries]);
});

test("a refusal and its smaller tries are one failure, and none of their limits counts as ours", async () => {
  const { raise } = raiser();
  for (const to of [512, 384]) await raise(to, QUOTA);
  expect(await raise(320, QUOTA)).toMatchObject({ refusal: "quota", cuts: 2, failures: 1, askedBytes: [] });
  expect(await raise(512, QUOTA)).toMatchObject({ cuts: 0, failures: 2 });
});

test("a second raise keeps the declared limit", async () => {
  const { state, raise } = raiser();
  await raise(512);
  state.pod = step(512);
  expect((await raise(1024)).declared.limitBytes).toBe(256 * MiB);
});

test("a raise that the watch has yet to show is not replaced by a smaller one", async () => {
  const { server, raise } = raiser();
  await raise(600);
  server.limit = 600;
  await raise(512);
  expect(server.patches).toHaveLength(1);
});

test.each([
  ["is sent for the very pod that was read", 256, [["256Mi", "7"]]],
  ["is not sent once the pod has changed", 512, []],
])("a cut %s", async (_, limit, patches) => {
  const { server, raise } = raiser();
  server.limit = limit;
  await raise(256, ok({}), { refusal: "deferred" });
  expect(server.patches).toEqual(patches);
});

test("a cut is not sent once the kubelet has stopped deferring the raise", async () => {
  const { state, server, raise } = raiser();
  state.pod = { ...state.pod, resizePending: { reason: "deferred" } };
  await raise(256, ok({}), { refusal: "deferred" });
  expect(server.patches).toEqual([]);
});

test("each raise that is taken back is a failure, so that the pause before the next grows", async () => {
  const { raise } = raiser();
  await raise(256, ok({}), { refusal: "deferred" });
  expect((await raise(256, ok({}), { refusal: "deferred" })).failures).toBe(2);
});

const liveAgent = liveAgents();

/** The requests that the whole agent makes in ten minutes, for a step that stays near its limit. */
async function resizesWhenAnswered(reply) {
  const config = { rules: { MemoryNearLimit: { action: "raise" } } };
  const node = await liveAgent(({ subresource }) => (subresource === "resize" ? reply : undefined), config);
  const resources = { requests: { memory: "128Mi", cpu: "1" }, limits: { memory: "256Mi", cpu: "2" } };
  await node.put(podObject({ phase: "Running", containers: [runs("main", { resources })] }));
  await node.clock.advanceAsync(0);
  const value = { main: { heldBytes: 220 * MiB, limitBytes: 256 * MiB, bytesPerSecond: 0 } };
  node.agent().loop.observe({ kind: "fact", uid: "a", name: "nearLimit", value });
  await node.clock.advanceAsync(10 * MINUTE);
  return node.calls.filter(({ subresource }) => subresource === "resize");
}

test.each([
  ["is taken, and changes nothing", ok({}), 8],
  ["gets no answer", refusal(0), 28],
  ["exceeds a quota", QUOTA, 18],
  ["is forbidden", refusal(403), 6],
])("a request that %s is repeated ever more rarely", async (_, reply, most) => {
  const { length } = await resizesWhenAnswered(reply);
  expect(length).toBeWithin(2, most + 1);
});

test("a cluster that lowers no limit is remembered, and its refusal does not count against the next raise", async () => {
  const { raise } = raiser();
  const refused = {
    ...refusal(422),
    message: "memory limits cannot be decreased unless resizePolicy is RestartContainer",
  };
  expect((await raise(256, refused, { requestBytes: MiB })).returned.keepsLimit).toBe(true);
  expect(await raise(512)).toMatchObject({ answer: "taken", cuts: 0, failures: 0, returned: { keepsLimit: true } });
});

test("a request names memory alone, and moves the request by as much as the limit", async () => {
  const [{ body }] = await resizesWhenAnswered(refusal(403));
  const resources = { requests: { memory: "384Mi" }, limits: { memory: "512Mi" } };
  expect(body).toEqual({ metadata: { uid: "a" }, spec: { containers: [{ name: "main", resources }] } });
});
