import { expect, onTestFinished, test } from "bun:test";
import { noAnswer } from "../../../agent/kube/api.ts";
import { PodFeed } from "../../../agent/node/sources/pods/pod-feed.ts";
import { UnknownPods } from "../../../agent/node/sources/pods/unknown-pods.ts";
import { fakeSinks, ok } from "./fake-sinks.ts";

/** A feed whose server sends nothing unless told to. `views` holds each change of the view, with its second. */
async function quietNode(namespaces = []) {
  const { clock, calls: lists, send } = fakeSinks(() => ok({ metadata: { resourceVersion: "1" }, items: [] }));
  const server = { answersAfterMs: 0, isExpired: false };
  const [watches, views, early] = [[], [], new Set()];
  const tell = (type, object) => {
    watches.at(-1).stream.enqueue(Buffer.from(`${JSON.stringify({ type, object })}\n`));
    return clock.advanceAsync(0);
  };
  const open = ({ query }, signal) =>
    new Promise((resolve) => {
      const watch = { version: query.resourceVersion, stream: undefined };
      const body = new ReadableStream({ start: (stream) => void Object.assign(watch, { stream }) });
      watches.push(watch);
      if (server.isExpired) watch.stream.enqueue(Buffer.from('{"type":"ERROR","object":{"code":410}}\n'));
      server.isExpired = false;
      clock.after(server.answersAfterMs, () => resolve(ok({ body })));
      signal.addEventListener("abort", () => {
        watch.stream.error(signal.reason);
        resolve(noAnswer(signal.reason));
      });
    });
  const feed = new PodFeed({
    ...{ api: { send, open }, clock, node: "n1", namespaces, snapshotOf() {}, onFailure() {} },
    observe: ({ fresh }) => views.push([clock.now() / 1000, fresh]),
  });
  let onNew = (_uid) => {};
  const watchNewPods = (listener) => {
    onNew = listener;
    return () => {};
  };
  new UnknownPods({ watchNewPods }, feed, clock, [
    { beginEarly: (uid) => early.add(uid), endEarly: (uid) => early.delete(uid) },
  ]);
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  void feed.run(stop.signal);
  await clock.advanceAsync(0);
  expect(views.splice(0)).toEqual([[0, true]]);
  const wait = (seconds) => clock.advanceAsync(seconds * 1000);
  return { feed, server, lists, watches, views, early, tell, wait, makeCgroup: (uid) => onNew(uid) };
}

test("a quiet watch is renewed from its last version, and the view stays fresh", async () => {
  const { tell, wait, lists, watches, views, server } = await quietNode();
  server.answersAfterMs = 3000;
  await tell("BOOKMARK", { metadata: { resourceVersion: "7" } });
  await wait(600);
  expect(watches.map(({ version }) => version)).toEqual(["1", ...Array(8).fill("7")]);
  expect([views, lists.length]).toEqual([[], 1]);
});

test("a watch that gets its bookmarks is never renewed", async () => {
  const { tell, wait, watches } = await quietNode();
  for (let minute = 0; minute < 10; minute++) await wait(62).then(() => tell("BOOKMARK", {}));
  expect(watches).toHaveLength(1);
});

test("a renewal from a version that the server has forgotten lists again without a pause", async () => {
  const { wait, server, lists, views, watches } = await quietNode();
  server.isExpired = true;
  await wait(66);
  expect([views, lists.length, watches.length]).toEqual([[], 2, 3]);
});

test("a renewal that gets no answer makes the view stale until the server is back", async () => {
  const { wait, server, views, feed } = await quietNode();
  server.answersAfterMs = Infinity;
  await wait(300);
  expect(views).toEqual([[69, false]]);
  server.answersAfterMs = 0;
  await wait(60);
  expect(feed.isUp).toBe(true);
});

test.each([
  [0, true],
  [Infinity, false],
])("with a server that answers after %d ms, a check says that the watch is up: %j", async (answersAfterMs, isUp) => {
  const { wait, server, feed, watches } = await quietNode();
  server.answersAfterMs = answersAfterMs;
  await wait(12);
  const checks = [1, 2].map(() => feed.renewAfter(10_000).then(() => feed.isUp));
  await wait(4);
  expect([await Promise.all(checks), watches.length]).toEqual([[isUp, isUp], 2]);
});

test.each([
  [[], 11],
  [["one"], 24],
])("watching namespaces %j, an unknown pod's cgroup exposes a silent server at %d s", async (namespaces, second) => {
  const { wait, server, views, early, makeCgroup, tell } = await quietNode(namespaces);
  server.answersAfterMs = Infinity;
  await wait(5);
  makeCgroup("a");
  await wait(300);
  expect([views, [...early]]).toEqual([[[second, false]], ["a"]]);

  server.answersAfterMs = 0;
  while (views.length < 2) await wait(1);
  await wait(5);
  expect([...early]).toEqual(["a"]);
  await tell("ADDED", { metadata: { uid: "a" } });
  await wait(2);
  expect([...early]).toEqual([]);
});

test("a pod that the watch shows just before or after its cgroup is made costs no call", async () => {
  const { wait, early, makeCgroup, tell, watches } = await quietNode();
  await tell("ADDED", { metadata: { uid: "a" } });
  await wait(30);
  makeCgroup("a");
  makeCgroup("b");
  expect([...early]).toEqual(["b"]);
  await wait(1);
  await tell("ADDED", { metadata: { uid: "b" } });
  await wait(30);
  expect([watches.length, early.size]).toEqual([1, 0]);
});

test("a pod that the watch never shows, such as a static one, costs one renewal and is forgotten", async () => {
  const { wait, early, makeCgroup, watches, views } = await quietNode();
  await wait(5);
  makeCgroup("static");
  await wait(50);
  expect([watches.length, early.size, views]).toEqual([2, 0, []]);
});

test("a long outage keeps only the latest unknown pods", async () => {
  const { wait, server, early, makeCgroup } = await quietNode();
  server.answersAfterMs = Infinity;
  await wait(1);
  for (let i = 0; i < 300; i++) makeCgroup(`p${i}`);
  expect([early.size, early.has("p0"), early.has("p299")]).toEqual([250, false, true]);
});
