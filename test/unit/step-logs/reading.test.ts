import { expect, test } from "bun:test";
import { compressText } from "../../../agent/base/compress.ts";
import { logsLines } from "../../../agent/cli/view/logs.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { ClusterReader } from "../../../agent/cluster/cluster-reader.ts";
import { withKeptLogs } from "../../../agent/cluster/logs/kept-logs.ts";
import { readStepLog } from "../../../agent/runs/kept-log.ts";
import stored from "../../fixtures/step-log-v1.json";
import { ok, refusal } from "../live/fake-sinks.ts";

const changed = (spec) => ({ ...stored, spec: { ...stored.spec, ...spec } });

test("a StepLog of version 1 opens whole", () => {
  const { lines, ...summary } = readStepLog(stored);
  expect(summary).toEqual({
    ...{ node: "n1", pod: "nightly-x7k2p", podUid: "7c9e6679-7425-40de-944b-e07fc1f90ae7", container: "main" },
    ...{ restarts: 1, ending: "failed", exitCode: 3, keptAt: "2030-01-01T00:00:00.000Z", errorLines: 1 },
  });
  expect([...new Set(lines)]).toEqual([
    "ValueError: no such column",
    "retrying",
    "closing postgres://etl:[redacted]@db/orders",
  ]);
});

test.each([{ version: 2 }, { log: "bm8=" }, { log: compressText("a".repeat(2 ** 20)) }])(
  "%j is passed over",
  (spec) => {
    expect(readStepLog(changed(spec))).toBeUndefined();
  },
);

test("a forged log can neither steer the terminal nor pass for a heading", () => {
  const log = readStepLog(
    changed({ errorLines: undefined, pod: "a\x1b[2J", log: compressText("\x1b]0;x\x07\rload (live)\u202e") }),
  );
  const lines = [...logsLines({ logs: [log] }, new Terminal(80, false), 0)];
  expect(lines).toEqual([expect.stringMatching(/^a \[2J \(container/), "|  ]0;x  load (live) "]);
});

const pod = { name: stored.spec.pod, uid: stored.spec.podUid, state: "deleted" };
const some = ok({ items: [stored] });
test.each([
  ["its own", some, { pod }, { errorsAbove: ["ValueError: no such column"], logKept: stored.spec.keptAt }],
  [
    "its own, by name",
    some,
    { pod: { ...pod, uid: undefined }, started: "2029-12-31T23:00:00Z" },
    { logKept: stored.spec.keptAt },
  ],
  [
    "an earlier pod's of that name",
    some,
    { pod: { ...pod, uid: "later" } },
    { logMissed: expect.stringContaining("keep-logs") },
  ],
  [
    "an earlier run's",
    some,
    { pod: { ...pod, uid: undefined }, started: "2030-01-02T00:00:00Z" },
    { logMissed: expect.stringContaining("keep-logs") },
  ],
  ["none", ok({ items: [] }), { pod }, { logMissed: expect.stringContaining("history.logs") }],
  ["a refusal", refusal(403), { pod }, { logMissed: expect.stringContaining("cannot be read: 403") }],
  ["no such kind", refusal(404), { pod }, {}],
  ["none, for a pod that never ran", ok({ items: [] }), { pod, exitCode: undefined }, {}],
])("explain finds %s", async (_, reply, more, added) => {
  const step = { name: "load", verdict: "failed", exitCode: 3, ...more };
  const cluster = new ClusterReader({ send: async () => reply }, "data");
  const [{ log, errorsAbove, logKept, logMissed }] = (
    await withKeptLogs(cluster, { kind: "Job", steps: [step], history: [] })
  ).steps;
  expect({ errorsAbove, logKept, logMissed }).toMatchObject({ logKept: undefined, logMissed: undefined, ...added });
  expect(log?.length).toBe(added.logKept && 10);
});
