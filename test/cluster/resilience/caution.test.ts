import { expect } from "bun:test";
import { KEEP_ANNOTATION, PROGRESS_ANNOTATION } from "../../../proto/names.ts";
import { ApiProxy, clusterTest, eventually, faults } from "../../harness/index.ts";

const evictions = (proxy) => proxy.calls.filter(({ url }) => url.pathname.endsWith("/eviction"));
const hasProgress = (value) => (pod) => pod.metadata.annotations[PROGRESS_ANNOTATION] === value;

clusterTest("a pod that is kept behind the back of a silent watch is not ended", async (t) => {
  const proxy = await ApiProxy.start(t);
  const agent = await t.startAgent({ server: proxy.url });
  const pod = await t.argoPod(faults.initOom());
  const kept = Promise.withResolvers<void>();
  // Holding the agent's report holds its eviction too, however slow this test is.
  proxy.hook = ({ body }) => JSON.stringify(body ?? "").includes("evicted-") && kept.promise;
  await agent.waitForLog(({ code }) => code === "grace");
  proxy.silenceWatches();
  await t.api.patch(pod, { metadata: { annotations: { [KEEP_ANNOTATION]: "true" } } });
  kept.resolve();

  await agent.waitForLog(({ outcome }) => outcome === "abandoned");
  await agent.waitForLog(({ code }) => code === "kept");
  expect(evictions(proxy)).toEqual([]);
});

clusterTest("no pod is ended while the watch is down, though every other call would go through", async (t) => {
  const proxy = await ApiProxy.start(t);
  const config = { rules: { InitContainerOOMKilled: { after: "10s" } } };
  const agent = await t.startAgent({ server: proxy.url, config });
  const pod = await t.argoPod(faults.initOom());
  await agent.waitForLog(({ code }) => code === "grace");
  proxy.hook = ({ url }) => url.searchParams.has("watch") && new Response(null, { status: 503 });
  proxy.endWatches();
  await agent.waitForLog(({ code }) => code === "stale-view");
  expect(evictions(proxy)).toEqual([]);

  proxy.hook = () => {};
  await t.api.waitGone(pod);
});

clusterTest("SIGTERM sends the value that was waiting for its turn", async (t) => {
  const agent = await t.startAgent({ config: { progress: { interval: "1h" } } });
  const pod = await t.labelledPod();
  await t.writeProgress(pod, "1/3");
  await t.api.waitFor(pod, hasProgress("1/3"));
  await t.writeProgress(pod, "2/3");
  expect(await agent.stop()).toBe(0);
  expect(await t.api.get(pod)).toSatisfy(hasProgress("2/3"));
});

clusterTest("SIGTERM does not wait for a silent server, and the next agent sends what was left", async (t) => {
  const proxy = await ApiProxy.start(t);
  const agent = await t.startAgent({ server: proxy.url });
  const pod = await t.labelledPod();
  proxy.hook = ({ method }) => method === "PATCH" && new Promise(() => {});
  await t.writeProgress(pod, "1/3");
  await eventually(() => proxy.calls.some(({ method }) => method === "PATCH"));
  expect(await agent.stop()).toBe(0);
  expect(agent.logs("stopped")).toMatchObject([{ flushed: false }]);

  proxy.hook = () => {};
  await agent.start();
  await t.api.waitFor(pod, hasProgress("1/3"));
});
