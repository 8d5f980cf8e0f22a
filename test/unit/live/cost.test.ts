import { expect, test } from "bun:test";
import { PODS } from "../../../agent/base/resources.ts";
import { engineOf } from "../../../agent/engines/catalog.ts";
import { Watch } from "../../../agent/kube/watch.ts";
import { Cgroups } from "../../../agent/node/sources/cgroups/cgroups.ts";
import { ProgressReader } from "../../../agent/node/sources/progress/progress-reader.ts";
import { peakPerSecond } from "../../bench/figures.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { podObject, runs } from "../rules/objects.ts";
import { ARGO, fakeSinks, ok, stateOf } from "./fake-sinks.ts";
import { liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();
const FILE = { volume: "scratch", path: ["progress"] };

test("garbage is collected once, when pods have stopped leaving", async () => {
  const { put, remove, clock, collections } = await liveAgent();
  for (const uid of ["a", "b", "c"]) {
    const pod = podObject({ phase: "Running", containers: [runs("main")] }, undefined, uid);
    await put(pod);
    await remove(pod);
    await clock.advanceAsync(20_000);
  }
  await clock.advanceAsync(600_000);
  expect(collections).toEqual([70_000]);
});

test.each([
  ["Argo steps", { ...ARGO, progressFile: FILE }, 250],
  ["other pods", { progressFile: FILE }, 0],
])("%s that leave faster than their progress is sent leave a bounded backlog", async (_, traits, most) => {
  const result = {
    metadata: {
      uid: "r",
      labels: { "workflows.argoproj.io/workflow": "flow" },
      ownerReferences: [{ uid: "uid-flow" }],
    },
  };
  const { sinks, clock, queue } = fakeSinks(() => ok(result));
  const progress = new ProgressReader({
    ...{
      sinks,
      kubeletDir: "/absent",
      cgroups: new Cgroups("/absent", clock),
      config: await parseConfig({}),
    },
    ...{ engineOf, remembered: () => ({ progress: "1/2" }), observe() {}, onDegraded() {} },
  });
  for (let i = 0; i < 600; i++) {
    const state = stateOf(`p${i}`, traits);
    progress.review(state);
    await clock.advanceAsync(1);
    state.gone = true;
    progress.review(state);
  }
  await clock.advanceAsync(0);
  expect(queue.size).toBe(most);
  progress.stop();
});

test("agents that lose their watches at one moment do not list at one moment", async () => {
  const { clock, calls, send } = fakeSinks(() => ok({ metadata: { resourceVersion: "1" }, items: [] }));
  const streams = [];
  const open = async () => ok({ body: new ReadableStream({ start: (stream) => void streams.push(stream) }) });
  const watcher = { listed() {}, up() {}, down() {} };
  const stop = new AbortController();
  for (let i = 0; i < 200; i++) void new Watch({ send, open }, clock, { resource: PODS }, watcher).run(stop.signal);
  await clock.advanceAsync(1000);
  calls.length = 0;
  for (const stream of streams) stream.enqueue(Buffer.from('{"type":"ERROR","object":{"code":410}}\n'));
  await clock.advanceAsync(12_000);
  stop.abort();
  expect(calls).toHaveLength(200);
  expect(peakPerSecond(calls.map(({ at }) => at))).toBeLessThan(70);
});
