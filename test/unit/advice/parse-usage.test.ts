import { expect, test } from "bun:test";
import { parsePodUsage } from "../../../agent/model/parse-usage.ts";
import { containerUsage, podUsage } from "./runs.ts";

const parse = (value) => parsePodUsage(JSON.stringify(value));

test("what the agent writes is read back whole", () => {
  const container = { throttledShare: 0.5, readBytes: 1, writtenBytes: 2, lowerBounds: ["peakBytes"], oomKilled: true };
  const parent = { kind: "PipelineRun", name: "release", uid: "p" };
  const usage = podUsage(container, { parent, pod: { peakWithCacheBytes: 3, cpuSeconds: 4 } });
  expect(parse(usage)).toEqual(usage);
});

test.each([[undefined], [""], ["{"], ["null"], ["[]"], ['{"version":1}']])("%p gives nothing", (text) => {
  expect(parsePodUsage(text)).toBeUndefined();
});

test.each([{ version: 2 }, { containers: {} }, { step: 7 }, { template: "x".repeat(2000) }])(
  "a usage that does not fit gives nothing (%#)",
  (fields) => expect(parse(podUsage({}, fields))).toBeUndefined(),
);

test.each([["200Mi"], [-1], [null], [1e300], [{}]])("a figure of %p is unknown, and the others stay", (peakBytes) => {
  expect(parse(podUsage({ peakBytes })).containers).toEqual([containerUsage({ peakBytes: undefined })]);
});

test("a container is left out if it is not clear how far its figures can be trusted", () => {
  const edits = [{ lowerBounds: "peakBytes" }, { oomKilled: "yes" }, { limits: { memoryBytes: "1Gi" } }, { name: 1 }];
  const containers = [null, ...edits.map(containerUsage), containerUsage({ later: 1 })];
  expect(parse(podUsage({}, { containers })).containers).toEqual([containerUsage()]);
});

test("a pod is taken to have succeeded only if it says so", () => {
  const usage = parse(podUsage({}, { succeeded: "true", owner: 3, pod: null }));
  expect(usage).toEqual(podUsage({}, { succeeded: false, owner: undefined }));
});
