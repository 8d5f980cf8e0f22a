import { expect } from "bun:test";
import { ApiProxy, clusterTest, eventually } from "../../harness/index.ts";
import { within } from "../../harness/matchers.ts";

const MiB = 2 ** 20;
const watches = (proxy) => proxy.calls.filter(({ url }) => url.searchParams.has("watch"));
const outages = (agent) => agent.logs("degraded").filter(({ part }) => part === "api");
const statusOf = async (agent) => JSON.parse((await agent.cli(["status", "--json"])).stdout);

/** Holds every call until the function that it returns is called. */
function silence(t, proxy) {
  const { promise, resolve } = Promise.withResolvers<void>();
  t.defer(resolve);
  proxy.silenceWatches();
  proxy.hook = () => promise;
  return resolve;
}

clusterTest("a step that starts and ends while the server is silent is measured, and the agent warns", async (t) => {
  const proxy = await ApiProxy.start(t);
  const agent = await t.startAgent({ server: proxy.url });
  const mend = silence(t, proxy);
  const pod = await t.labelledPod({ script: "dd if=/dev/zero bs=60M count=1 | sleep 3" });
  await t.waitForPhase(pod, "Succeeded");
  await eventually(() => outages(agent).length > 0);
  expect([await agent.metric("pods"), await agent.metric("watch_up")]).toEqual([0, 0]);

  mend();
  expect(await t.usageOf(pod)).toMatchObject({ peakBytes: within(55 * MiB, 70 * MiB) });
});

clusterTest("asked for its status, the agent tells a quiet watch from a silent server", async (t) => {
  const proxy = await ApiProxy.start(t);
  // As on a cluster where no pod changes.
  proxy.hook = ({ url }) => url.searchParams.delete("allowWatchBookmarks");
  const agent = await t.startAgent({ server: proxy.url });
  await eventually(async () => (await agent.metric("watch_age_seconds")) > 10);
  expect((await statusOf(agent)).watching).toBe(true);
  expect([watches(proxy).length, outages(agent)]).toEqual([2, []]);

  silence(t, proxy);
  await eventually(async () => (await agent.metric("watch_age_seconds")) > 10);
  expect((await statusOf(agent)).watching).toBe(false);
});
