import { expect, test } from "bun:test";
import { hasEventFromStart, isNeverEvicted } from "../../../agent/engines/job/eviction-history.ts";
import { hasRetryLeft } from "../../../agent/engines/job/failure-policy.ts";
import { OWNERS, podObject } from "../rules/objects.ts";
import { ok, refusal } from "./fake-sinks.ts";
import { DEAD, liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();
const at = (seconds) => new Date(Date.UTC(2030, 0, 1) + seconds * 1000).toISOString();
const IGNORE = { action: "Ignore", onPodConditions: [{ type: "DisruptionTarget" }] };
const jobWith = (spec = {}, status = {}) => ({
  metadata: { creationTimestamp: at(0) },
  spec: { podFailurePolicy: { rules: [IGNORE] }, ...spec },
  status: { startTime: at(0), ...status },
});
const RESUMED = { startTime: at(7200), conditions: [{ type: "Suspended", status: "False" }] };
const INDEX = "batch.kubernetes.io/job-index";
const PER_INDEX = { completionMode: "Indexed", backoffLimitPerIndex: 1 };

test.each([
  ["a Job's first pod", true, jobWith(), 1, {}],
  ["the first pod of a Job that its controller took up late", true, jobWith({}, { startTime: at(60) }), 60, {}],
  ["a later pod", false, jobWith(), 15, {}],
  ["a first pod with siblings", false, jobWith({ parallelism: 2 }), 1, {}],
  ["an index's first pod", true, jobWith({ parallelism: 2, completionMode: "Indexed" }), 1, {}],
  ["the first pod after a suspension", false, jobWith({}, RESUMED), 7200, {}],
  ["an index with no ignored failure", true, jobWith(PER_INDEX), 9000, { [`${INDEX}-failure-count`]: "1" }],
  [
    "an index with an ignored failure",
    false,
    jobWith(PER_INDEX),
    9000,
    { [`${INDEX}-failure-count`]: "0", [`${INDEX}-ignored-failure-count`]: "1" },
  ],
])("%s shows that nothing was evicted before it: %j", (_, shows, job, createdAt, annotations) => {
  expect(isNeverEvicted(job, { creationTimestamp: at(createdAt), annotations })).toBe(shows);
});

test.each([
  ["from the Job's start", true, jobWith(), 1, 1],
  ["from later", false, jobWith(), 60, 60],
  ["that was repeated later", false, jobWith(), 1, 60],
  ["that was stored late", false, jobWith(), 60, 1],
  ["from when the Job was resumed", false, jobWith({}, RESUMED), 7200, 7200],
])("an Event %s shows that none has expired: %j", (_, shows, job, createdAt, lastAt) => {
  const event = { metadata: { creationTimestamp: at(createdAt) }, lastTimestamp: at(lastAt) };
  expect(hasEventFromStart(job, [event])).toBe(shows);
});

test.each([
  [{ backoffLimit: 2 }, { failed: 1 }, true],
  [{ backoffLimit: 2 }, { failed: 1, uncountedTerminatedPods: { failed: ["x"] } }, false],
  [{ backoffLimit: 0 }, {}, false],
  [{ backoffLimit: 9, ...PER_INDEX }, {}, false],
  [{ backoffLimit: 9, podFailurePolicy: { rules: [IGNORE, { action: "FailJob" }] } }, {}, false],
])("a Job with %j and %j surely survives a failed pod: %j", (spec, status, survives) => {
  expect(hasRetryLeft(jobWith(spec, status))).toBe(survives);
});

/** Agents that share a server's Events. Each is given one dead pod, and `endings` says what became of it. */
function fleet(interfere = (_call) => undefined) {
  const [events, nodes] = [new Map(), []];
  const owner = OWNERS.job("o");
  const answer = (call) => {
    const { verb, resource, body, query } = call;
    const { metadata } = podObject(DEAD, owner);
    if (resource.plural === "jobs") return ok({ ...jobWith(), metadata: metadata.ownerReferences[0] });
    if (resource.plural !== "events") return undefined;
    if (verb === "list") {
      const named = events.get(query.fieldSelector?.replace("metadata.name=", ""));
      return interfere(call) ?? ok({ items: named ? [named] : [] });
    }
    if (body.metadata.annotations["stepwarden/kind"] !== "counted") return undefined;
    if (events.has(body.metadata.name)) return refusal(409);
    events.set(body.metadata.name, body);
    return interfere(call);
  };
  return {
    async add(uid, { labels = undefined, ageSeconds = 0 } = {}) {
      const engines = [{ name: "own", match: [{ run: "*" }], run: ["run"], remedy: "evict" }];
      const node = await liveAgent(answer, { engines });
      const pod = podObject(DEAD, owner, uid);
      Object.assign(pod.metadata, { creationTimestamp: at(-ageSeconds) }, labels && { labels, ownerReferences: [] });
      await node.put(pod);
      nodes.push(node);
    },
    wait: (ms) => Promise.all(nodes.map(({ clock }) => clock.advanceAsync(ms))),
    endings: () =>
      nodes.map(({ calls, agent }) => {
        if (calls.some(({ subresource }) => subresource === "eviction")) return "evict";
        const [state] = agent().evaluator.node.pods.values();
        return calls.some(({ body }) => body?.spec?.activeDeadlineSeconds) ? "fail" : state.decision.code;
      }),
  };
}

test.each([
  ["a Job", undefined, "fail"],
  ["a declared engine", { run: "r" }, "engine-cannot-take-it"],
])("of four nodes that would evict a pod of %s at one moment, two do", async (_, labels, otherwise) => {
  const { add, wait, endings } = fleet();
  for (const uid of "abcd") await add(uid, { labels });
  await wait(60_000);
  expect(endings().sort()).toEqual(["evict", "evict", otherwise, otherwise].sort());
});

test.each([
  ["cannot be written", "create", 403, "forbidden"],
  ["cannot be read", "list", 403, "budget-unknown"],
  ["cannot be read for now", "list", 503, "evidence"],
])("no pod is evicted while its count %s", async (_, verb, status, code) => {
  const { add, wait, endings } = fleet((call) => (call.verb === verb ? refusal(status) : undefined));
  await add("a");
  await wait(10_000);
  expect(endings()).toEqual([code]);
});

test("a turn whose answer was lost is not taken twice", async () => {
  const { add, wait, endings } = fleet(({ verb }) => (verb === "create" ? refusal(504) : undefined));
  for (const uid of "abc") await add(uid).then(() => wait(60_000));
  expect(endings()).toEqual(["evict", "evict", "fail"]);
});

test("a declared engine's pod is not evicted if its predecessor's count may have expired", async () => {
  const { add, wait, endings } = fleet();
  await add("old", { labels: { run: "r" }, ageSeconds: 3600 });
  await add("young", { labels: { run: "other" }, ageSeconds: 600 });
  await wait(60_000);
  expect(endings()).toEqual(["budget-unknown", "evict"]);
});
