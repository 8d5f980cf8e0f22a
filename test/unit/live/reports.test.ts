import { expect, test } from "bun:test";
import { patchOwnTaskResult } from "../../../agent/node/engines/argo/own-task-result-calls.ts";
import { EventQueue } from "../../../agent/node/sinks/event/event-queue.ts";
import { Reports } from "../../../agent/node/sinks/reports.ts";
import { ARGO, fakeSinks, ok, refusal, stateOf } from "./fake-sinks.ts";

const finding = { reason: "VolumeStuck", message: "VolumeStuck: it is stuck." };
const to = (calls, plural) => calls.filter(({ resource }) => resource.plural === plural);

function rig(answer, pod = {}, reported = [], marks = undefined) {
  const parts = fakeSinks(answer);
  const recorded = [];
  const sinks = { ...parts.sinks, writtenFieldsOf: () => marks, record: ({ key }) => recorded.push(key) };
  const reports = new Reports(sinks, () => reported);
  const state = stateOf("a", pod);
  const conclude = (kind) => {
    if (kind === "found") state.tracked.set(finding.reason, { finding });
    else state.tracked.clear();
    reports.review(state, [{ kind, uid: state.pod.uid, finding }]);
  };
  return { ...parts, reports, state, recorded, conclude };
}

test("a pod that goes while its annotation waits in the queue is not patched", async () => {
  const { clock, calls, conclude, queue, state } = rig(() => refusal(429, { retryAfterSeconds: 5 }));
  await queue.submit("event", () => ({ verb: "create", resource: { plural: "events" } }));
  conclude("found");
  state.gone = true;
  await clock.advanceAsync(20_000);
  expect(to(calls, "pods")).toEqual([]);
});

test("a finding that comes and goes for ever is announced three times", async () => {
  const { clock, calls, conclude } = rig();
  for (let i = 0; i < 20; i++) {
    for (const kind of ["found", "cleared"]) {
      conclude(kind);
      await clock.advanceAsync(1000);
    }
  }
  expect(to(calls, "events").map(({ body }) => body.type)).toEqual(Array(3).fill(["Warning", "Normal"]).flat());
  expect(to(calls, "pods").at(-1).body.metadata.annotations).toEqual({ "stepwarden/finding": null });
});

test("a later run sends nothing that the journal says was sent", async () => {
  const first = rig(() => ok({ metadata: {} }), ARGO);
  first.conclude("found");
  await first.clock.advanceAsync(1000);
  expect(first.calls.filter(({ verb }) => verb === "create")).toHaveLength(3);

  const second = rig(undefined, ARGO, first.recorded);
  second.state.tracked.set(finding.reason, { finding });
  second.reports.review(second.state, []);
  await second.clock.advanceAsync(1000);
  expect(second.calls).toEqual([]);
});

test.each([
  ["ImagePullFailed", "another", 0],
  ["ImagePullFailed", "timeout", 1],
  ["MemoryNearLimit", "", 1],
])(
  "%s, announced by an earlier run with the cause %j, gets %d Events for the cause 'another'",
  async (reason, cause, count) => {
    const { clock, calls, reports, state } = rig(undefined, {}, [`event:pod:found/${reason}/main/1/${cause}`]);
    state.tracked.set(reason, { finding: { reason, message: reason, container: "main", cause: "another" } });
    reports.review(state, []);
    await clock.advanceAsync(1000);
    expect(to(calls, "events")).toHaveLength(count);
  },
);

test("what an outage held up is sent after the pod has gone, and given up after ten minutes", async () => {
  for (const [outageMs, delivered] of [
    [120_000, 3],
    [700_000, 0],
  ]) {
    const { clock, calls, conclude, reports, state } = rig(
      () => (clock.now() < outageMs ? refusal(503) : ok({ metadata: {} })),
      ARGO,
    );
    conclude("found");
    state.gone = true;
    reports.review(state, []);
    await clock.advanceAsync(900_000);
    expect(calls.filter(({ at, verb }) => at >= outageMs && verb === "create")).toHaveLength(delivered);
    expect(clock.pending).toBe(0);
  }
});

test("an object that has our name but is not ours is left alone, and the annotation stands in", async () => {
  const foreign = { metadata: { labels: { "workflows.argoproj.io/workflow": "flow-1-stepwarden" } } };
  const { clock, calls, conclude } = rig(
    ({ verb, resource }) => (verb === "create" && resource.plural !== "events" ? refusal(409) : ok(foreign)),
    ARGO,
  );
  conclude("found");
  await clock.advanceAsync(1000);
  expect(to(calls, "workflowtaskresults").map(({ verb }) => verb)).toEqual(["create", "get"]);
  expect(JSON.parse(to(calls, "pods")[0].body.metadata.annotations["stepwarden/finding"])).toMatchObject(finding);
});

test.each([
  [503, false],
  [403, true],
])("with every write answered %d, whether a pod may be ended is %p", async (status, mayEnd) => {
  const { clock, conclude, reports, state } = rig(() => refusal(status));
  conclude("found");
  const delivered = reports.delivered(state);
  await clock.advanceAsync(20_000);
  expect(await delivered).toBe(mayEnd);
});

test("our task result keeps the ten newest reports, every eviction, and what has healed", () => {
  const names = { version: 1, node: "n1", pod: "p", uid: "u" };
  const report = (i, findings = []) => JSON.stringify({ ...names, time: `2030-01-${10 + i}`, findings });
  const others = Array.from({ length: 11 }, (_, i) => [`stepwarden/pod-${i}`, report(i)]);
  const annotations = {
    ...Object.fromEntries(others),
    "stepwarden/pod-junk": "{",
    "stepwarden/evicted-0": "SandboxLost",
    "stepwarden/pod-uid-a": report(0, [finding]),
  };
  const { body } = patchOwnTaskResult(
    stateOf("a", ARGO).pod,
    { report: { findings: [] } },
    { metadata: { annotations } },
  );
  expect(body.message).toBeNull();
  expect(body.metadata.annotations).toEqual({
    "stepwarden/pod-junk": null,
    "stepwarden/pod-0": null,
    "stepwarden/pod-1": null,
    "stepwarden/pod-uid-a": JSON.stringify({ findings: [], cleared: [finding] }),
    "stepwarden/evicted-uid-a": null,
  });
});

const annotationsIn = (calls) => to(calls, "pods").map(({ body }) => body.metadata.annotations["stepwarden/finding"]);

test("an annotation whose write got no answer is removed when its finding heals", async () => {
  const { clock, calls, conclude } = rig(({ resource }) =>
    resource.plural === "pods" && clock.now() === 0 ? refusal(504) : ok(),
  );
  conclude("found");
  await clock.advanceAsync(100);
  conclude("cleared");
  await clock.advanceAsync(60_000);
  expect(annotationsIn(calls)).toEqual([expect.any(String), null]);
});

test("so is one that a crash kept out of the journal", async () => {
  const { clock, calls, conclude } = rig(undefined, {}, ["annotation:none"], { hasFinding: true });
  conclude("cleared");
  await clock.advanceAsync(60_000);
  expect(annotationsIn(calls)).toEqual([null]);
});

test("our task result loses its message too when a write got no answer and the finding heals", async () => {
  const { clock, calls, conclude } = rig(
    ({ body }) => (clock.now() === 2000 && !body.reason ? refusal(504) : ok({ metadata: {} })),
    ARGO,
  );
  for (const kind of ["found", "cleared", "found"]) {
    conclude(kind);
    await clock.advanceAsync(clock.now() < 2000 ? 1000 : 100);
  }
  conclude("cleared");
  await clock.advanceAsync(60_000);
  expect(to(calls, "workflowtaskresults").at(-1).body.message).toBeNull();
});

test("a task result that cannot be ours is tried seldom, however often the pod is looked at", async () => {
  const { clock, calls, conclude, reports, state } = rig(
    ({ verb, resource }) => (verb === "create" && resource.plural !== "events" ? refusal(409) : ok({ metadata: {} })),
    ARGO,
  );
  conclude("found");
  for (let i = 0; i < 360; i++) {
    await clock.advanceAsync(10_000);
    reports.review(state, []);
  }
  expect(to(calls, "workflowtaskresults").length).toBeWithin(4, 40);
});

test("an Event is kept when its route closes and opens again while it waits", async () => {
  const replies = [];
  const { sinks, clock, calls } = fakeSinks(() => (clock.now() > 0 ? ok() : new Promise((r) => replies.push(r))));
  for (const name of ["a", "b", "c", "d", "e", "f"]) {
    new EventQueue(sinks).add({ kind: "found", ...finding, time: 0, about: { name, namespace: "ci" }, identity: name });
  }
  // The first refusal lets "e" through, and is noted before the turn of "f".
  for (const reply of [refusal(403), ok(), ok(), ok(), ok()]) {
    replies.shift()(reply);
    await clock.advanceAsync(0);
  }
  await clock.advanceAsync(1);
  for (const answer of replies) answer(ok());
  await clock.advanceAsync(60_000);
  expect(calls.map(({ body }) => body.involvedObject.name).sort()).toEqual([..."aabcdef"]);
});

test("a namespace that is being deleted does not count as a closed way of reporting", async () => {
  const ending = refusal(403, { causes: [{ reason: "NamespaceTerminating" }] });
  const { clock, calls, conclude, denials, lines } = rig(({ verb }) => (verb === "create" ? ending : ok()), ARGO);
  conclude("found");
  await clock.advanceAsync(5000);
  expect([denials.sentences, lines]).toEqual([[], []]);
  expect(annotationsIn(calls)).toHaveLength(1);
});

test("a pod that stops being a step and becomes one again has its new findings reported", async () => {
  const { clock, calls, conclude, reports, state } = rig(({ resource }) =>
    resource.plural === "events" ? refusal(403) : ok(),
  );
  conclude("found");
  state.gone = true;
  reports.review(state, []);
  await clock.advanceAsync(1000);
  const again = stateOf("a");
  const later = { reason: "SandboxLost", message: "SandboxLost: it is lost." };
  again.tracked.set(later.reason, { finding: later });
  reports.review(again, [{ kind: "found", finding: later }]);
  await clock.advanceAsync(1000);
  expect(JSON.parse(annotationsIn(calls).at(-1))).toMatchObject(later);
});

test("our task result loses a message that a crash kept out of the journal, when its finding heals", async () => {
  const first = rig(() => ok({ metadata: {} }), ARGO);
  for (const kind of ["found", "cleared"]) {
    first.conclude(kind);
    await first.clock.advanceAsync(1000);
  }
  const second = rig(() => ok({ metadata: {} }), ARGO, first.recorded);
  second.conclude("cleared");
  await second.clock.advanceAsync(1000);
  expect(to(second.calls, "workflowtaskresults").map(({ body }) => body.message ?? "none")).toEqual(["none"]);
});

test.each([
  [undefined, [finding], "this has healed"],
  [true, undefined, "fails in another way"],
])("a finding that clears with replaced: %p is listed and announced accordingly", async (replaced, cleared, words) => {
  const { clock, calls, conclude, reports, state } = rig(({ body }) => ok({ metadata: {}, ...body }), ARGO);
  conclude("found");
  await clock.advanceAsync(1000);
  state.tracked.clear();
  reports.review(state, [{ kind: "cleared", uid: state.pod.uid, finding, replaced }]);
  await clock.advanceAsync(1000);
  expect(
    JSON.parse(to(calls, "workflowtaskresults").at(-1).body.metadata.annotations["stepwarden/pod-uid-a"]).cleared,
  ).toEqual(cleared);
  expect(to(calls, "events").at(-1).body.message).toContain(words);
});
