import { expect, test } from "bun:test";
import { patchOurResult } from "../../../agent/report/our-result.ts";
import { Reports } from "../../../agent/report/reports.ts";
import { ARGO, fakeOutlet, ok, refusal, stateOf } from "./fake-outlet.ts";

const finding = { reason: "VolumeStuck", message: "VolumeStuck: it is stuck." };
const to = (calls, plural) => calls.filter(({ resource }) => resource.plural === plural);

function rig(answer, pod = {}, reported = []) {
  const parts = fakeOutlet(answer);
  const recorded = [];
  const reports = new Reports({ ...parts.outlet, record: ({ key }) => recorded.push(key) }, () => reported);
  const state = stateOf("a", pod);
  const conclude = (kind) => {
    if (kind === "found") state.tracked.set(finding.reason, { finding });
    else state.tracked.clear();
    reports.review(state, [{ kind, uid: state.pod.uid, finding }]);
  };
  return { ...parts, reports, state, recorded, conclude };
}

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
  expect(first.calls).toHaveLength(3);

  const second = rig(undefined, ARGO, first.recorded);
  second.state.tracked.set(finding.reason, { finding });
  second.reports.review(second.state, []);
  await second.clock.advanceAsync(1000);
  expect(second.calls).toEqual([]);
});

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
    expect(calls.filter(({ at }) => at >= outageMs)).toHaveLength(delivered);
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
  const delivered = reports.delivered(state.pod.uid);
  await clock.advanceAsync(20_000);
  expect(await delivered).toBe(mayEnd);
});

test("our task result keeps the ten newest reports, every eviction, and what has healed", () => {
  const report = (i, findings = []) => JSON.stringify({ time: `2030-01-${10 + i}`, findings });
  const others = Array.from({ length: 11 }, (_, i) => [`stepwarden/pod-${i}`, report(i)]);
  const annotations = {
    ...Object.fromEntries(others),
    "stepwarden/pod-junk": "{",
    "stepwarden/evicted-0": "SandboxLost",
    "stepwarden/pod-uid-a": report(0, [finding]),
  };
  const { body } = patchOurResult(stateOf("a", ARGO).pod, { report: { findings: [] } }, { metadata: { annotations } });
  expect(body.message).toBeNull();
  expect(body.metadata.annotations).toEqual({
    "stepwarden/pod-junk": null,
    "stepwarden/pod-0": null,
    "stepwarden/pod-1": null,
    "stepwarden/pod-uid-a": JSON.stringify({ findings: [], cleared: [finding] }),
    "stepwarden/evicted-uid-a": null,
  });
});
