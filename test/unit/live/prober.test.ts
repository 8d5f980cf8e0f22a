import { expect, test } from "bun:test";
import { wantedLabelsProbe } from "../../../agent/node/engines/argo/wanted-labels.ts";
import { eventsProbe } from "../../../agent/node/sources/events/events-probe.ts";
import { Prober } from "../../../agent/node/sources/prober.ts";
import { mountedVolumes } from "../../../agent/node/sources/volumes/mounts.ts";
import { VirtualClock } from "../virtual-clock.ts";
import { ARGO, ok, refusal, stateOf } from "./fake-sinks.ts";

function rig(pods, answer) {
  const clock = new VirtualClock();
  const reads = [];
  const send = async ({ query }) => {
    if (query.fieldSelector) reads.push(clock.now());
    return query.fieldSelector ? answer(clock) : ok({ items: [] });
  };
  const states = Array.from({ length: pods }, (_, i) => stateOf(`p${i}`, { phase: "Pending", sandboxReady: false }));
  const prober = new Prober(eventsProbe({ send, serverTime: Infinity }, clock), clock, ({ uid, name, value }) => {
    const state = states.find(({ pod }) => pod.uid === uid);
    state.facts[name] = { value, at: clock.now() };
    prober.review(state);
  });
  for (const state of states) prober.review(state);
  return { clock, reads, states, prober };
}

const nothing = () => ok({ items: [] });
const failing = (clock) =>
  ok({ items: [{ reason: "FailedCreatePodSandBox", message: "CNI", lastTimestamp: clock.wall() }] });
const gaps = (times) => times.map((at, i) => at - (times[i - 1] ?? 0));

test("a pod with no sandbox and no known cause is read within every 20 s for five minutes", async () => {
  const { clock, reads } = rig(1, nothing);
  await clock.advanceAsync(300_000);
  expect(reads[0]).toBeGreaterThan(5000);
  expect(Math.max(...gaps([...reads, 300_000]))).toBeLessThan(20_000);
});

test.each([
  ["its cause is known", failing, 20],
  ["reading is forbidden", () => refusal(403), 130],
])("Events are read seldom once %s", async (_, answer, mostInAnHour) => {
  const { clock, reads } = rig(1, answer);
  await clock.advanceAsync(3_600_000);
  expect(reads.length).toBeWithin(2, mostInAnHour);
});

test("however many pods wait, a node reads Events twice a second at most, and none once they are gone", async () => {
  const { clock, reads, states, prober } = rig(100, nothing);
  await clock.advanceAsync(70_000);
  expect(Math.min(...gaps(reads))).toBe(500);
  expect(states.every(({ facts }) => facts.events)).toBe(true);
  for (const state of states) prober.review({ ...state, gone: true });
  const before = reads.length;
  await clock.advanceAsync(70_000);
  expect([reads.length, clock.pending]).toEqual([before, 0]);
});

test.each([
  ["ages, though its stamp lies in the future", () => 0, [120_000, 300_000]],
  ["stays young while it repeats", (clock) => clock.now(), [0, 1]],
])("a failure %s", async (_, stampedAt, [least, most]) => {
  const { clock, states } = rig(1, (clock) => failing({ wall: () => Date.UTC(2030, 0, 1, 1) + stampedAt(clock) }));
  await clock.advanceAsync(300_000);
  expect(states[0].facts.events.value.sandbox.ageMs).toBeWithin(least, most);
});

test("pods that ask at once share one read of their Workflow, and a failed read is not remembered", async () => {
  const replies = [refusal(503), ok({ metadata: { uid: "uid-flow" }, spec: { podMetadata: { labels: { a: "" } } } })];
  const probe = wantedLabelsProbe({ send: async () => replies.shift() });
  const readBoth = () => Promise.all(["a", "b"].map((name) => probe.read(stateOf(name, ARGO))));
  expect(await readBoth()).toStrictEqual([undefined, undefined]);
  for (let i = 0; i < 2; i++) expect(await readBoth()).toEqual([["a"], ["a"]]);
});

test("the mount table names a pod's volumes, and no other pod's", () => {
  const line = (path) => `36 35 98:0 / /var/lib/kubelet/pods/${path} rw - tmpfs tmpfs rw`;
  const paths = ["u1/volumes/kubernetes.io~csi/data/mount", "u1/volume-subpaths/conf/main/0", "u2/volumes/x/other"];
  expect(mountedVolumes(paths.map(line).join("\n"), "u1")).toEqual(["conf", "data"]);
});
