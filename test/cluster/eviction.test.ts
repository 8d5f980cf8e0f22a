import { expect } from "bun:test";
import { KEEP_ANNOTATION, WATCH_LABEL } from "../../proto/names.ts";
import { ApiProxy, clusterTest, eventually, faults, slowInit } from "../harness/index.ts";

const reason = "InitContainerOOMKilled";
const isUntouched = ({ spec, status }) => status.phase === "Pending" && !spec.activeDeadlineSeconds;
const pastTheGraceMs = 10_000;
const refusals = (agent, code) => eventually(() => agent.metric("refusals_total", { reason, code }), { what: code });

clusterTest("a Job that ignores disruptions loses its dead pod, and its replacement succeeds", async (t) => {
  const agent = await t.startAgent();
  // The first pod alone is starved of memory.
  const job = await t.job({ ...faults.initOomWithoutLimit(), script: "true", ignoresDisruption: true });
  const first = await t.podOf(job);
  await t.starve(first);
  await t.api.waitGone(first);
  await t.release(await t.podOf(job, [first]));
  const { status } = await t.api.waitFor(job, ({ status }) => status.succeeded === 1);
  expect(status.failed).toBeUndefined();
  expect((await t.waitForEvent(job, reason)).message).toContain(first.metadata.name);
  expect(await agent.metric("actions_total", { reason, remedy: "evict", outcome: "done" })).toBe(1);
});

clusterTest("stepwarden/keep means report and never end, until it is taken off", async (t) => {
  const agent = await t.startAgent();
  const pod = await t.argoPod({ ...faults.initOom(), annotations: { [KEEP_ANNOTATION]: "true" } });
  await t.waitForFinding(pod, reason);
  await refusals(agent, "kept");
  await t.api.stays(pod, isUntouched, pastTheGraceMs);
  await t.api.patch(pod, { metadata: { annotations: { [KEEP_ANNOTATION]: null } } });
  await t.api.waitGone(pod);
});

clusterTest("--dry-run says what it would do, and ends nothing", async (t) => {
  const agent = await t.startAgent({ args: ["--dry-run"] });
  const pod = await t.argoPod(faults.initOom());
  await refusals(agent, "dry-run");
  await t.api.stays(pod, isUntouched, pastTheGraceMs);
  expect(agent.lines.filter((line) => line.includes("dry-run") && line.includes("evict"))).not.toEqual([]);
  expect(agent.calls().filter(({ resource }) => resource === "pods/eviction")).toEqual([]);
});

clusterTest("a rule can be off, report only, or end after a time of its own", async (t) => {
  const rule = (settings) => ({ config: { rules: { [reason]: settings } } });
  const agent = await t.startAgent(rule({ action: "off" }));
  const pod = await t.argoPod(faults.initOom());
  await t.waitForContainer(pod, "prepare", "terminated");
  await t.api.stays(pod, isUntouched, pastTheGraceMs);
  expect(await t.report(pod)).toBeUndefined();

  await agent.restart(rule({ action: "report" }));
  await t.waitForFinding(pod, reason);
  await refusals(agent, "report-only");
  await t.api.stays(pod, isUntouched, pastTheGraceMs);

  await agent.restart(rule({ action: "end", after: "1h" }));
  await t.api.stays(pod, isUntouched, pastTheGraceMs);
  await agent.restart(rule({ action: "end", after: "1s" }));
  await t.api.waitGone(pod);
});

clusterTest(
  "a dead pod of no engine, or in a namespace that is not watched, is not the agent's business",
  async (t) => {
    const agent = await t.startAgent();
    const foreign = await t.labelledPod({ ...faults.initOom(), labels: { [WATCH_LABEL]: undefined } });
    const elsewhere = await t.argoPod(faults.initOom(), await t.addNamespace());
    for (const pod of [foreign, elsewhere]) await t.waitForContainer(pod, "prepare", "terminated");
    await t.api.waitGone(await t.argoPod(faults.initOom()));
    for (const pod of [foreign, elsewhere]) {
      expect(isUntouched(await t.api.get(pod))).toBe(true);
      expect(await t.report(pod)).toBeUndefined();
    }
    expect(await agent.metric("findings_total")).toBe(1);
  },
);

clusterTest("a pod re-created under the same name is a new pod, and owes nothing for its predecessor", async (t) => {
  const agent = await t.startAgent();
  const dead = await t.argoPod({ ...faults.initOom(), workflow: "flow" });
  await t.api.waitGone(dead);
  const next = await t.argoPod({ ...slowInit(), workflow: "flow" });
  expect(next.metadata.name).toBe(dead.metadata.name);
  await t.waitForContainer(next, "prepare", "running");
  await t.api.stays(next, isUntouched, pastTheGraceMs);
  expect(await t.report(next)).toBeUndefined();
  expect(await t.waitForEnding(dead)).toMatchObject({ reason, ended: "evict" });
  expect(await agent.metric("pods")).toBe(1);
  expect(await agent.metric("findings_standing")).toBe(0);
});

clusterTest("an eviction that is overtaken by the pod's successor does not hit it", async (t) => {
  const proxy = await ApiProxy.start(t);
  const replaced = Promise.withResolvers();
  const isEviction = ({ url }) => url.pathname.endsWith("/eviction");
  proxy.hook = (call) => isEviction(call) && replaced.promise;
  await t.startAgent({ server: proxy.url });
  const dead = await t.argoPod({ ...faults.initOom(), workflow: "flow" });
  const eviction = await eventually(() => proxy.calls.find(isEviction));
  expect(eviction.body.deleteOptions.preconditions).toEqual({
    uid: dead.metadata.uid,
    resourceVersion: expect.stringMatching(/^\d+$/),
  });
  // The evidence is out before the action.
  expect(await t.reasons(dead)).toEqual([reason]);

  await t.api.delete(dead, { gracePeriodSeconds: 0 });
  const next = await t.argoPod({ ...slowInit(), workflow: "flow" });
  replaced.resolve();
  expect(await eventually(() => eviction.status)).toBe(409);
  await t.api.stays(next, isUntouched, pastTheGraceMs);
});
