import { expect } from "bun:test";
import {
  clusterTest,
  container,
  defaultVersion,
  eventually,
  faults,
  oldestVersion,
  ownerOf,
  ownResultOf,
  slowInit,
  statusOf,
} from "../harness/index.ts";

const reason = "InitContainerOOMKilled";
const goneWithinMs = 15_000;

async function waitForOom(t, pod) {
  const killed = await t.waitForContainer(pod, "prepare", "terminated");
  expect(statusOf(killed, "prepare").state.terminated).toMatchObject({ reason: "OOMKilled", exitCode: 0 });
}

const endings = (agent) => agent.calls().filter(({ resource }) => resource === "pods/eviction");

for (const version of [defaultVersion, oldestVersion]) {
  const test = (name, body) => clusterTest(`an init container's OOM kill on ${version}: ${name}`, body, { version });

  test("the pod hangs with no agent, and an agent that comes later names the cause and evicts it", async (t) => {
    const pod = await t.argoPod(faults.initOom("32Mi"));
    await waitForOom(t, pod);
    await t.api.stays(pod, (now) => now.status.phase === "Pending" && statusOf(now, "main").state.waiting, 20_000);

    await t.startAgent();
    await t.api.waitGone(pod, { timeoutMs: goneWithinMs });
    const message = `${reason}: init container "prepare" hit its 32Mi limit and exited 0; the kubelet will never start this pod. Raise its memory limit. Try 64Mi.`;
    expect((await t.api.get(ownResultOf(pod))).message).toBe(message);
    for (const object of [pod, ownerOf(pod)]) {
      await eventually(async () => (await t.events(object)).some((event) => event.message.startsWith(message)));
    }
  });

  test("with no limit on the container, the finding advises a request", async (t) => {
    await t.startAgent();
    const pod = await t.argoPod(faults.initOomWithoutLimit());
    await t.starve(pod);
    await waitForOom(t, pod);
    await t.api.waitGone(pod, { timeoutMs: goneWithinMs });
    const report = await t.waitForEnding(pod);
    expect(report).toMatchObject({ reason, ended: "evict" });
    expect(report.message).toMatch(/"prepare" .* no limit of its own .* ran short of memory.* memory request/);
  });

  test("the dead init container need not be the last", async (t) => {
    await t.startAgent();
    const pod = await t.argoPod({ init: [...faults.initOom("40Mi").init, container("fetch", "true")] });
    await waitForOom(t, pod);
    await t.api.waitGone(pod, { timeoutMs: goneWithinMs });
    const report = await t.waitForEnding(pod);
    expect(report).toMatchObject({ reason, ended: "evict" });
    expect(report.message).toContain('"prepare" hit its 40Mi limit');
  });

  test("the same init container under OnFailure, and a slow one, are left alone beside a dead pod", async (t) => {
    const agent = await t.startAgent();
    const restarted = await t.argoPod({ ...faults.initOom(), spec: { restartPolicy: "OnFailure" } });
    const slow = await t.argoPod(slowInit());
    const dead = await t.argoPod(faults.initOom());
    await t.waitForEvent(restarted, reason);
    await t.api.waitGone(dead);
    await Promise.all(
      [restarted, slow].map((pod) => t.api.stays(pod, ({ spec }) => !spec.activeDeadlineSeconds, 15_000)),
    );

    expect(new Set(endings(agent).map(({ name }) => name))).toEqual(new Set([dead.metadata.name]));
    expect(await t.report(slow)).toBeUndefined();
    expect(await t.events(slow)).toEqual([]);
    await t.release(slow);
    await t.waitForPhase(slow, "Running");
  });
}
