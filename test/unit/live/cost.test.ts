import { expect, test } from "bun:test";
import { PodWatch } from "../../../agent/kube/pod-watch.ts";
import { peakPerSecond } from "../../bench/figures.ts";
import { podObject, runs } from "../rules/objects.ts";
import { fakeOutlet, ok } from "./fake-outlet.ts";
import { liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();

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

test("agents that lose their watches at one moment do not list at one moment", async () => {
  const { clock, calls, send } = fakeOutlet(() => ok({ metadata: { resourceVersion: "1" }, items: [] }));
  const streams = [];
  const open = async () => ok({ body: new ReadableStream({ start: (stream) => void streams.push(stream) }) });
  const watcher = { listed() {}, up() {}, down() {} };
  const stop = new AbortController();
  for (let i = 0; i < 200; i++) void new PodWatch({ send, open }, clock, { node: `n${i}` }, watcher).run(stop.signal);
  await clock.advanceAsync(1000);
  calls.length = 0;
  for (const stream of streams) stream.enqueue(Buffer.from('{"type":"ERROR","object":{"code":410}}\n'));
  await clock.advanceAsync(12_000);
  stop.abort();
  expect(calls).toHaveLength(200);
  expect(peakPerSecond(calls.map(({ at }) => at))).toBeLessThan(70);
});
