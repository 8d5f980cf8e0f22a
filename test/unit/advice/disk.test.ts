import { expect, test } from "bun:test";
import { parseSize } from "../../../agent/base/units.ts";
import { parsePodUsage } from "../../../agent/model/parse-usage.ts";
import { noBounds } from "../../../agent/sizing/admission.ts";
import { advise } from "../../../agent/sizing/advice.ts";
import { containerUsage, GI, MI, podUsage, rowsOf } from "./runs.ts";

const NAME = "ephemeral-storage";
const asks = (request, limit) => ({
  otherResources: { requests: request ? { [NAME]: request } : {}, limits: limit ? { [NAME]: limit } : {} },
});
const run = (peakMi, [request, limit] = [], pod = {}, fields = {}) => {
  const disk = { diskPeakBytes: peakMi && peakMi * MI, diskLimitBytes: parseSize(limit ?? ""), ...pod };
  const usage = podUsage(asks(request, limit), { pod: disk, node: { diskBytes: 90 * GI }, ...fields });
  return parsePodUsage(JSON.stringify(usage));
};
const sizesOf = ({ resources }) => [resources.requests[NAME], resources.limits[NAME]];
const evicted = (cause, name) => ({ diskEviction: { cause, name, limit: "300Mi" } });
const SMALL = ["300Mi", "300Mi"];

// biome-ignore format: one case a line.
test.each([
  ["a roomy setting stays", run(510, ["5Gi", "5Gi"]), ["5Gi", "5Gi"]],
  ["a large peak gets a request, and no first limit", run(2000), ["2.5Gi", undefined]],
  ["the engine's files alone get nothing", run(110), [undefined, undefined]],
  ["a request below the peak is raised", run(500, ["100Mi", "5Gi"]), ["640Mi", "5Gi"]],
  ["a limit that was nearly reached is doubled", run(256, SMALL), ["300Mi", "512Mi"]],
  ["an eviction doubles the peak", run(510, SMALL, evicted("pod-disk-limit")), ["640Mi", "1Gi"]],
  ["or the limit, if the writable layer filled it", run(1, SMALL, evicted("container-disk-limit", "main")), ["300Mi", "640Mi"]],
  ["or if nothing was measured", run(undefined, SMALL, evicted("pod-disk-limit")), ["300Mi", "640Mi"]],
  ["a volume's sizeLimit is no reason to change the pod's", run(10, SMALL, evicted("volume-size-limit", "v")), SMALL],
  ["no request outgrows what a node may offer", run(50 * 1024), [expect.stringMatching(/^(29|30)\d{3}Mi$|^30Gi$/), undefined]],
])("%s", (_, usage, expected) => {
  const rows = advise(rowsOf(usage), { tightLimits: true });
  expect(sizesOf(rows[0])).toEqual(expected);
});

test("advice that has been followed is not given again", () => {
  const first = run(510, SMALL, evicted("pod-disk-limit"), { succeeded: false });
  const [before] = advise(rowsOf(first));
  expect([before.disk.isLowerBound, before.notes]).toEqual([
    true,
    expect.arrayContaining(["evicted for its disk use in its only run"]),
  ]);
  const [after] = advise(rowsOf(first, run(510, sizesOf(before))));
  expect([sizesOf(after), after.disk.isLowerBound]).toEqual([sizesOf(before), false]);
});

test("a peak that is a lower bound is shown as one", () => {
  expect(advise(rowsOf(run(500, [], { lowerBounds: ["diskPeakBytes"] })))[0].disk.isLowerBound).toBe(true);
});

test("the advice keeps to the namespace's bounds, and says what they withhold", () => {
  const bounds = noBounds();
  bounds.disk.container.max = 800 * MI;
  const [row] = advise(rowsOf(run(510, SMALL)), { bounds: new Map([["ci", bounds]]) });
  expect([sizesOf(row), row.notes]).toEqual([["640Mi", "800Mi"], [expect.stringContaining("limit should be 1Gi")]]);
});

test("one container carries the pod's volumes, and it is the one with a limit", () => {
  const containers = [containerUsage({ name: "a" }), containerUsage({ name: "b", ...asks(...SMALL) })];
  const rows = advise(rowsOf(run(510, SMALL, {}, { containers })));
  expect(Object.fromEntries(rows.map((row) => [row.container, sizesOf(row)]))).toEqual({
    a: [undefined, undefined],
    b: ["640Mi", "1Gi"],
  });
});
