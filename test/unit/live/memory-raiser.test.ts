import { expect, test } from "bun:test";
import { MemoryRaiser } from "../../../agent/actions/memory-raiser.ts";
import { pod, running, working } from "../rules/snapshots.ts";
import { ok, refusal } from "./fake-sinks.ts";

const MiB = 2 ** 20;
const step = (limit) => pod("a", working(running("main", "main", { memoryLimit: `${limit}Mi` })));
const QUOTA = { ...refusal(403), message: "exceeded quota: team" };

/** A pod that the watch shows at 256Mi. `server.limit` is what the API server has. */
function raiser() {
  const state = { pod: step(256), facts: {} };
  const server = { limit: 256, reply: ok({}), patches: [], journalled: [] };
  const send = async ({ verb, body }) => {
    if (verb === "get") return ok({ metadata: { resourceVersion: "7" } });
    server.patches.push([body.spec.containers[0].resources.limits.memory, body.metadata.resourceVersion]);
    return server.reply;
  };
  const subject = new MemoryRaiser({
    api: { send },
    sinks: { log: { write() {} }, metrics: { resizes: { inc() {} } }, onFault: (error) => expect.unreachable(error) },
    journal: {
      flush: () =>
        server.journalled.push([state.facts.resizes.value.main.declared.limitBytes / MiB, server.patches.length]),
    },
    snapshotOf: () => step(server.limit),
    observe: ({ value }) => Object.assign(state.facts, { resizes: { value } }),
  });
  const raise = async (to, reply = ok({})) => {
    server.reply = reply;
    subject.carryOut(state, { verdict: "resize", container: "main", fromBytes: 256 * MiB, toBytes: to * MiB });
    await subject.settled();
    return state.facts.resizes.value.main;
  };
  return { server, raise };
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

test("a refusal and its smaller tries are one failure, and none of their limits counts as ours", async () => {
  const { raise } = raiser();
  for (const to of [512, 384]) await raise(to, QUOTA);
  expect(await raise(320, QUOTA)).toMatchObject({ refusal: "quota", cuts: 2, failures: 1, askedBytes: [] });
  expect(await raise(512, QUOTA)).toMatchObject({ cuts: 0, failures: 2 });
});
