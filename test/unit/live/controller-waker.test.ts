import { expect, test } from "bun:test";
import { ended, OWNERS, podObject, runs, waits } from "../rules/objects.ts";
import { ok, refusal } from "./fake-sinks.ts";
import { liveAgents } from "./live-agent.ts";

const WAKE = "stepwarden/wake";
const ARGO = "workflows.argoproj.io";
const HOUR = 3_600_000;
const ALL = ["1", "2", "3", "4", "5", "6"];
const startAgent = liveAgents();

const step = (executor, phase = "Failed", more = {}) =>
  podObject({ phase, containers: [executor, ended("main")], ...more });
const killed = (more = {}) => step(ended("wait", 137, "OOMKilled"), "Failed", more);
const COMPLETED = { metadata: { labels: { [`${ARGO}/workflow`]: "owner", [`${ARGO}/completed`]: "true" } } };

const wakeOf = (call) => call.body?.metadata?.annotations?.[WAKE];
const wakes = ({ calls }, plural = "pods") => calls.filter((call) => wakeOf(call) && call.resource.plural === plural);
const isForResult = ({ resource, name }) => resource.plural === "workflowtaskresults" && name === "owner-1";
const logged = ({ lines }, message) => lines.filter(({ msg }) => msg === message);
const noPodPatch = ({ verb, resource }) => (verb === "patch" && resource.plural === "pods" ? refusal(403) : undefined);

/** A server that holds the executor's task result. */
function withResult({ finished = "false", ownerUid = "owner-uid" } = {}) {
  const labels = { [`${ARGO}/workflow`]: "owner", [`${ARGO}/report-outputs-completed`]: finished };
  const metadata = { uid: "result", labels, ownerReferences: [{ uid: ownerUid }], annotations: {} };
  return (call) => {
    if (!isForResult(call)) return undefined;
    Object.assign(metadata.annotations, call.body?.metadata.annotations);
    return ok({ metadata: structuredClone(metadata) });
  };
}

test("a pod that Argo never marks completed gets six writes of one annotation, and each says why", async () => {
  const live = await startAgent();
  const start = live.clock.now();
  await live.put(killed());
  await live.clock.advanceAsync(HOUR);
  expect(wakes(live).map(({ at }) => (at - start) / 1000)).toEqual([15, 30, 45, 105, 225, 465]);
  expect(wakes(live).map(({ body }) => body)).toEqual(
    ALL.map((n) => ({ metadata: { uid: "a", annotations: { [WAKE]: n } } })),
  );
  expect(live.calls.filter(isForResult)).toEqual([]);
  expect(logged(live, "woke Argo's controller")).toMatchObject(
    ALL.map((n) => ({ pod: "pod-a-1", container: "wait", exitCode: 137, wake: Number(n) })),
  );
});

test("the wakes end when Argo marks the pod completed", async () => {
  const live = await startAgent();
  await live.put(killed());
  await live.clock.advanceAsync(25_000);
  await live.put(killed(COMPLETED));
  await live.clock.advanceAsync(HOUR);
  expect(wakes(live).map(wakeOf)).toEqual(["1"]);
});

test.each([
  ["panics", step(ended("wait", 2))],
  ["cannot write its task result", step(ended("wait", 64))],
  ["is the init-less layout's supervisor", step(ended("supervisor", 137))],
  ["is lost in an eviction", step(ended("wait", 137, "ContainerStatusUnknown"))],
  ["is lost with every status", killed({ status: { reason: "Evicted", containerStatuses: [] } })],
  [
    "has only a last state",
    step({ ...waits("wait", "ContainerCreating"), lastState: { terminated: { exitCode: 137 } } }),
  ],
  ["still shows as running in a failed pod", step(runs("wait"))],
])("Argo is woken for an executor that %s", async (_, pod) => {
  const live = await startAgent();
  await live.put(pod);
  await live.clock.advanceAsync(20_000);
  expect(wakes(live).map(wakeOf)).toEqual(["1"]);
});

const exits = (code) => [ended("wait"), ended("main", code)];
test.each([
  ["a step that succeeds", podObject({ phase: "Succeeded", containers: exits(0) })],
  ["a step whose own program fails", podObject({ phase: "Failed", containers: exits(1) })],
  ["an executor that never started", step(waits("wait"), "Failed", { init: [ended("init", 1)] })],
  ["a Pending pod, which Argo re-creates", podObject({ containers: [runs("wait"), waits("main")] })],
  ["a pod that Argo has marked completed", killed(COMPLETED)],
  ["a copy of a step's pod", killed({ metadata: { name: "debug" } })],
  ["a Job's container named wait", podObject({ phase: "Failed", containers: [ended("wait", 137)] }, OWNERS.job("j"))],
])("%s costs no call, before or after its deletion", async (_, pod) => {
  const live = await startAgent(withResult());
  await live.put(pod);
  await live.clock.advanceAsync(20_000);
  await live.remove(pod);
  await live.clock.advanceAsync(HOUR);
  expect(live.calls.filter((call) => wakeOf(call) || isForResult(call))).toEqual([]);
});

test("a step that runs on without its executor is left until it ends", async () => {
  const live = await startAgent();
  await live.put(podObject({ phase: "Running", containers: [ended("wait", 137), runs("main")] }));
  await live.clock.advanceAsync(HOUR);
  expect(wakes(live)).toEqual([]);
  await live.put(killed());
  await live.clock.advanceAsync(20_000);
  expect(wakes(live)).toHaveLength(1);
});

test("restarts do not renew the count", async () => {
  const live = await startAgent();
  await live.put(killed());
  for (let restarts = 0; restarts < 8; restarts++) {
    await live.clock.advanceAsync(restarts < 2 ? 20_000 : 250_000);
    await live.put(killed({ annotations: { [WAKE]: wakeOf(wakes(live).at(-1)) } }));
    await live.restart();
  }
  expect(wakes(live).map(wakeOf)).toEqual(ALL);
});

test("a restart after a wake writes no report for a pod that has no finding", async () => {
  const live = await startAgent();
  await live.put(step(ended("wait", 2)));
  await live.clock.advanceAsync(20_000);
  await live.restart();
  await live.clock.advanceAsync(HOUR);
  expect(
    live.calls.filter(({ verb, resource }) => verb !== "get" && resource.plural === "workflowtaskresults"),
  ).toEqual([]);
});

test.each(["", "-9", "many", "1e9"])("an annotation of %p counts as none", async (value) => {
  const live = await startAgent();
  await live.put(killed({ annotations: { [WAKE]: value } }));
  await live.clock.advanceAsync(HOUR);
  expect(wakes(live).map(wakeOf)).toEqual(ALL);
});

test("an outage delays a wake, and spends none", async () => {
  let isDown = true;
  const live = await startAgent((call) => (isDown && wakeOf(call) ? refusal(503) : undefined));
  await live.put(killed());
  await live.clock.advanceAsync(600_000);
  expect(new Set(wakes(live).map(wakeOf))).toEqual(new Set(["1"]));
  isDown = false;
  await live.clock.advanceAsync(HOUR);
  expect(logged(live, "woke Argo's controller")).toHaveLength(6);
});

test("a dry run only says what it would do", async () => {
  const live = await startAgent(undefined, {}, { dryRun: true });
  await live.put(killed());
  await live.clock.advanceAsync(HOUR);
  expect(live.calls.filter(wakeOf)).toEqual([]);
  expect(logged(live, "would wake Argo's controller")).toHaveLength(1);
});

test("without the right to patch pods, the task result takes the wakes and keeps their count", async () => {
  const result = withResult();
  const live = await startAgent((call) => noPodPatch(call) ?? result(call));
  await live.put(step(ended("wait", 2)));
  await live.clock.advanceAsync(40_000);
  expect(wakes(live)).toHaveLength(1);
  for (let restarts = 0; restarts < 3; restarts++) {
    await live.restart();
    await live.clock.advanceAsync(HOUR);
  }
  expect(wakes(live, "workflowtaskresults").map(({ body }) => body)).toEqual(
    ALL.map((n) => ({ metadata: { uid: "result", annotations: { [WAKE]: n } } })),
  );
  expect(live.agent().sinks.denials.sentences).toEqual([]);
});

test("with neither right, the agent warns and stops asking", async () => {
  const live = await startAgent((call) => noPodPatch(call) ?? (isForResult(call) ? refusal(403) : undefined));
  await live.put(killed());
  await live.clock.advanceAsync(HOUR);
  expect([wakes(live).length, live.calls.filter(isForResult).length]).toEqual([1, 6]);
  expect(logged(live, "could not wake Argo's controller")[0]).toMatchObject({ level: "warn", detail: "403 no" });
  expect(logged(live, "woke Argo's controller")).toEqual([]);
});

test.each([
  ["is unfinished", withResult(), 12],
  ["is finished", withResult({ finished: "true" }), 1],
  ["is another Workflow's", withResult({ ownerUid: "other" }), 1],
  ["has gone with the workflow's end", undefined, 1],
])("a deleted pod's task result is written only if it holds the step up: one that %s", async (_, answer, calls) => {
  const live = await startAgent(answer);
  const pod = podObject({ phase: "Running", containers: [runs("wait"), runs("main")] });
  await live.put(pod);
  await live.remove(pod);
  await live.clock.advanceAsync(HOUR);
  expect(live.calls.filter(isForResult)).toHaveLength(calls);
  expect(live.calls.filter(wakeOf)).toHaveLength(calls === 1 ? 0 : 6);
});

test("a deleted pod is given up if the server keeps failing", async () => {
  const live = await startAgent((call) => (isForResult(call) ? refusal(500) : undefined));
  await live.put(killed());
  await live.remove(killed());
  const start = live.clock.now();
  await live.clock.advanceAsync(HOUR);
  expect(live.calls.findLast(isForResult).at - start).toBeWithin(500_000, 600_001);
});
