import { expect } from "bun:test";
import { PROGRESS_ANNOTATION } from "../../proto/names.ts";
import { ApiProxy, clusterTest, eventually, nodeName, ref } from "../harness/index.ts";

const config = { progress: { interval: "1s" } };
const isWatch = ({ url }) => url.searchParams.has("watch");
const isList = ({ method, url }) => method === "GET" && url.pathname.endsWith("/pods") && !isWatch({ url });
const counts = (agent, pods, options) =>
  eventually(async () => (await agent.metric("pods")) === pods, { what: `the agent to know ${pods} pods`, ...options });
const shows = (t, pod, value) =>
  t.api.waitFor(pod, ({ metadata }) => metadata.annotations[PROGRESS_ANNOTATION] === value, { what: value });

async function behindProxy(t) {
  const proxy = await ApiProxy.start(t);
  return { proxy, agent: await t.startAgent({ config, server: proxy.url }) };
}

clusterTest("a watch that falls silent is replaced, and what it missed is seen", async (t) => {
  const { proxy, agent } = await behindProxy(t);
  proxy.silenceWatches();
  await t.labelledPod();
  await counts(agent, 1);
  expect(proxy.calls.filter(isWatch).length).toBeGreaterThan(1);
  expect(agent.logs("degraded").filter(({ part }) => part === "api")).toEqual([]);
});

clusterTest("healthy pods cost one list and one watch of this node's pods, and go from memory with them", async (t) => {
  const agent = await t.startAgent();
  const pod = await t.labelledPod();
  await t.labelledPod({ spec: { nodeName: "another-node" } });
  await t.waitForPhase(pod, "Running");
  await counts(agent, 1);
  // Its usage is written when it ends.
  const calls = agent.calls().filter(({ resource }) => resource.startsWith("pods"));
  await t.api.delete(pod);
  await counts(agent, 0);

  expect(calls.map(({ verb }) => verb)).toEqual(["list", "watch"]);
  for (const { uri } of calls) expect(decodeURIComponent(uri)).toContain(`fieldSelector=spec.nodeName=${nodeName}`);
  expect(calls[1].uri).toContain("allowWatchBookmarks=true");
});

clusterTest("after a 410 the agent lists again, and forgets the pods that went meanwhile", async (t) => {
  const { proxy, agent } = await behindProxy(t);
  const old = [await t.labelledPod(), await t.labelledPod()];
  await counts(agent, 2);
  proxy.silenceWatches();
  for (const pod of old) await t.api.delete(pod, { gracePeriodSeconds: 0 });
  const fresh = await t.labelledPod();
  proxy.hook = (call) => isWatch(call) && proxy.calls.filter(isList).length === 1 && proxy.expired();
  proxy.endWatches();
  await counts(agent, 1);
  expect(proxy.calls.filter(isList)).toHaveLength(2);
  await t.writeProgress(fresh, "1/2");
  await shows(t, fresh, "1/2");
});

clusterTest("while the server is down the agent backs off and is not ready, and then loses nothing", async (t) => {
  const { proxy, agent } = await behindProxy(t);
  const pod = await t.labelledPod();
  await counts(agent, 1);
  proxy.hook = () => Response.json({ message: "down" }, { status: 503 });
  proxy.endWatches();
  await t.writeProgress(pod, "3/4");
  const attempts = await eventually(() => {
    const refused = proxy.calls.filter(isWatch).slice(1);
    return refused.length >= 4 && refused;
  });
  expect(attempts[3].atMs - attempts[0].atMs).toBeGreaterThan(4000);
  expect(await agent.metric("watch_up")).toBe(0);
  expect((await agent.fetch("/readyz")).status).toBe(503);
  expect((await agent.fetch("/healthz")).status).toBe(200);

  proxy.hook = () => {};
  await shows(t, pod, "3/4");
  await eventually(async () => (await agent.fetch("/readyz")).ok);
});

clusterTest("a 429 holds back every write for as long as Retry-After says", async (t) => {
  const { proxy } = await behindProxy(t);
  const pods = [await t.labelledPod(), await t.labelledPod()];
  const writes = () => proxy.calls.filter(({ method }) => method !== "GET");
  proxy.hook = (call) =>
    call === writes()[0] && Response.json({ message: "slow down" }, { status: 429, headers: { "retry-after": "6" } });
  await t.writeProgress(pods[0], "1/2");
  await eventually(() => writes()[0]);
  await Bun.sleep(1500);
  await t.writeProgress(pods[1], "1/2");
  for (const pod of pods) await shows(t, pod, "1/2");
  expect(writes()[1].atMs - writes()[0].atMs).toBeGreaterThanOrEqual(6000);
});

clusterTest("a token that is replaced on disk is used once the old one is refused", async (t) => {
  const agent = await t.startAgent({ config });
  const pod = await t.labelledPod();
  await t.api.delete(ref("ServiceAccount", agent.name));
  await t.api.create(ref("ServiceAccount", agent.name));
  const old = t.api.as(await Bun.file(agent.account.tokenFile).text());
  await agent.account.renewToken();
  await eventually(async () => (await old.fetch(old.path(pod))).status === 401);
  await t.writeProgress(pod, "1/2");
  await shows(t, pod, "1/2");
});
