import { expect, test } from "bun:test";
import { join } from "node:path";
import { explainLines } from "../../../agent/cli/view/explain.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { readRecordedAnswer, readRunSummary, toRunRecord } from "../../../agent/runs/run-record.ts";
import { ask, at, exited, meta, pod } from "../explain/objects.ts";

const identity = { uid: "u", template: "load", startedAt: at(0) };
const failed = await ask("pod/load", { pods: [pod(meta("load"), "Failed", { main: exited(3) })], log: "hunter2\n" });

test("a record gives the answer back, without the log", () => {
  const record = toRunRecord(failed, identity);
  expect(failed.steps[0].log).toEqual(["hunter2"]);
  expect(readRunSummary(record)).toMatchObject({
    verdict: "failed",
    reason: "ContainerFailed",
    step: "load",
    seconds: 10,
  });
  expect(readRecordedAnswer(record)).toEqual({
    ...failed,
    steps: [{ ...failed.steps[0], log: undefined, errorsAbove: undefined }],
  });
});

test("a record has none of the lines above a log's end either", () => {
  const steps = [{ ...failed.steps[0], errorsAbove: ["error: hunter2"] }];
  expect(JSON.stringify(readRecordedAnswer(toRunRecord({ ...failed, steps }, identity)))).not.toContain("hunter2");
});

test("each attempt has a name of its own, which is valid whatever the run is called", () => {
  const [first, again, retry] = [at(0), at(0), at(5)].map(
    (startedAt) =>
      toRunRecord({ ...failed, name: `Etl/${"manual__2030:01+".repeat(30)}` }, { ...identity, startedAt }).metadata,
  );
  expect([first.name === again.name, first.name === retry.name]).toEqual([true, false]);
  expect(first.name).toMatch(/^[a-z0-9][-a-z0-9]{0,250}[a-z0-9]$/);
  for (const value of Object.values(first.labels)) expect(value).toMatch(/^\w([-\w.]{0,61}\w)?$/);
});

test("a very large run keeps the step that has the cause, and counts those that it leaves out", () => {
  const others = Array.from({ length: 20_000 }, () => ({ ...failed.steps[0], name: crypto.randomUUID() }));
  const record = toRunRecord({ ...failed, steps: [...failed.steps, ...others] }, identity);
  const { steps, omittedSteps } = readRecordedAnswer(record);
  expect(record.spec.answer.length).toBeLessThanOrEqual(64 * 1024);
  expect([steps[0].name, steps.length + omittedSteps]).toEqual(["load", 20_001]);
});

test("a record that is damaged, or of a later version, is not read", () => {
  const { spec } = toRunRecord(failed, identity);
  expect(
    [{ version: 2 }, { finishedAt: "soon" }].map((change) => readRunSummary({ spec: { ...spec, ...change } })),
  ).toEqual([undefined, undefined]);
  expect(readRecordedAnswer({ spec: { ...spec, answer: "AAAA" } })).toBeUndefined();
});

// Never edit the fixture: clusters hold records like it. It is of a real Job with a TTL of 0.
test("a record of version 1 opens whole, and the same attempt still gets its name", async () => {
  const stored = await Bun.file(join(import.meta.dir, "../../fixtures/run-record-v1.json")).json();
  const { answer: _, ...fields } = stored.spec;
  expect(readRunSummary(stored)).toEqual(fields);
  const answer = readRecordedAnswer(stored);
  expect(answer.steps).toMatchObject([
    { name: "load", exitCode: 3, pod: { node: "node-1" }, usage: { succeeded: false } },
  ]);
  expect(explainLines(answer, new Terminal(100, false), Date.parse(fields.finishedAt)).join("\n")).toContain(
    "exited 3",
  );
  expect(toRunRecord(answer, fields).metadata).toMatchObject(stored.metadata);
});
